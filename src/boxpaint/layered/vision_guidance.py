"""Vision guidance: a vector that is added to a layer's input inside its mask, and subtracted outside."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from torch import Tensor

from boxpaint.diffusion.denoiser import NoiseLevel
from boxpaint.diffusion.layers import DenoiserFor
from boxpaint.layered.settings import Layering
from boxpaint.layered.stack import Condition, Content, LayerSpec, LayerStack
from boxpaint.layered.strategies import Shift, strategy_for

# The dynamic vector is the mean of this many cells: LRDiff's K. The contrast vector takes this share of them.
ATTENDED_CELLS, CONTRAST_SHARE = 20, 0.04


@dataclass(frozen=True)
class VisionGuidance:
    denoiser_for: DenoiserFor[Condition]
    # These two are the model's methods of the same names.
    encode_color: Callable[[str], Tensor]
    attention: Callable[[Tensor, NoiseLevel, Content, str], Tensor]
    # A stack and a row of starting noise for each picture, and the first noise level.
    stacks: Sequence[LayerStack]
    noise: Tensor
    level: NoiseLevel

    def shifts(
        self, layers: Sequence[tuple[int, LayerSpec]], layering: Layering, batch_size: int
    ) -> Iterator[Shift | None]:
        """Each layer comes with its picture's place in the batch. A layer without an object gets None."""
        for start in range(0, len(layers), batch_size):
            batch = layers[start : start + batch_size]
            contrasted = [(at, one) for at, one in batch if one.subject and not one.subject.item.color]
            contrasts = self._contrast_vectors(contrasted)
            for picture, layer in batch:
                if layer.subject is None or layering.vector == "none":
                    yield None
                    continue
                item, noise = layer.subject.item, self.noise[picture]
                if item.color:
                    vector = self.encode_color(item.color)
                elif layering.vector == "contrast":
                    vector = next(contrasts)
                else:
                    attention = self.attention(noise, self.level, layer.content, item.label)
                    vector = _mean_at_peaks(noise, attention, ATTENDED_CELLS)
                vector = vector[:, None, None] * (
                    layering.strength if item.strength is None else item.strength
                )
                yield strategy_for(layering).shift(vector, layer.subject.mask, layer.early)

    def _contrast_vectors(self, layers: Sequence[tuple[int, LayerSpec]]) -> Iterator[Tensor]:
        """How naming the object changes the first estimate, where it changes most, scaled to unit RMS."""
        present = self._first_estimates([(picture, layer.content) for picture, layer in layers])
        absent = self._first_estimates([(at, layer.subject.absent) for at, layer in layers if layer.subject])
        cells = max(1, round(CONTRAST_SHARE * self.noise[0, 0].numel()))
        for change in present - absent:
            vector = _mean_at_peaks(change, change.norm(dim=0), cells)
            yield vector / vector.square().mean().sqrt().clamp(min=1e-6)

    def _first_estimates(self, asked: list[tuple[int, Content]]) -> Tensor:
        """The x0 for each picture and content. Repeated ones, such as a shared background, run once."""
        unique = [one for at, one in enumerate(asked) if one not in asked[:at]]
        denoise = self.denoiser_for([self.stacks[picture].condition(content) for picture, content in unique])
        x0 = denoise(self.noise[[picture for picture, _ in unique]], self.level).x0
        return x0[[unique.index(one) for one in asked]]


def _mean_at_peaks(values: Tensor, scores: Tensor, count: int) -> Tensor:
    return values.flatten(1)[:, scores.flatten().topk(min(count, scores.numel())).indices].mean(1)
