"""Layouts as the tensors that the network reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from boxpaint.networks.config import NetworkConfig


@dataclass(frozen=True)
class Scene:
    """The objects of a layout that lie in one window: a crop, a tile or the whole canvas."""

    class_ids: np.ndarray  # (objects,) rows of the class table
    boxes: np.ndarray  # (objects, 4) x0, y0, x1, y1 in fractions of the window
    masks: np.ndarray | None = None  # (objects, height, width) coverage of each patch; all 0 for a plain box
    label_map: np.ndarray | None = None  # (height, width) at the network's input


class Frame(NamedTuple):
    """Where a window lies, and which camera view or style it shows."""

    affine: np.ndarray = np.eye(2, 3, dtype=np.float32)  # from the window to its canvas, each from -1 to 1
    view: int = 0


class Tokens(NamedTuple):
    """Slot 0 is the whole image, objects follow, and the rest is padding."""

    class_ids: Tensor  # (batch, slots)
    boxes: Tensor  # (batch, slots, 4)
    used: Tensor  # (batch, slots), False on padding
    masks: Tensor | None  # (batch, slots, height, width)
    frames: Tensor  # (batch, 2, 3)
    views: Tensor  # (batch,)
    label_maps: Tensor | None  # (batch, height, width)

    def to(self, device: torch.device) -> "Tokens":
        return Tokens._make(None if part is None else part.to(device) for part in self)


def tokenize(scenes: Sequence[Scene | None], config: NetworkConfig, frames: Sequence[Frame] = ()) -> Tokens:
    """Pads scenes into a batch. None means "no condition", for guidance.

    For the published networks, that is the same as a scene without objects.
    """
    slots = config.slots or 1 + max(len(scene.class_ids) if scene else 0 for scene in scenes)
    padding_row = config.class_rows - 1
    class_ids = np.full((len(scenes), slots), padding_row, np.int64)
    boxes = np.zeros((len(scenes), slots, 4), np.float32)
    used = np.zeros((len(scenes), slots), bool)
    masks = label_maps = None
    class_ids[:, 0], boxes[:, 0], used[:, 0] = 0, (0, 0, 1, 1), True
    for index, scene in enumerate(scenes):
        if scene is None:
            if config.slots is None:
                class_ids[index, 0] = padding_row  # Padding is masked, so its row can be the null token.
            continue
        objects = index, slice(1, 1 + len(scene.class_ids))
        class_ids[objects], boxes[objects], used[objects] = scene.class_ids, scene.boxes, True
        if scene.masks is not None:
            if masks is None:
                masks = np.zeros((len(scenes), slots, *scene.masks.shape[1:]), np.float32)
            masks[objects] = scene.masks
        if scene.label_map is not None:
            if label_maps is None:
                label_maps = np.zeros((len(scenes), *scene.label_map.shape), np.int32)
            label_maps[index] = scene.label_map
    affines, views = zip(*(frames or [Frame()] * len(scenes)), strict=True)
    return Tokens(
        torch.from_numpy(class_ids),
        torch.from_numpy(boxes),
        torch.from_numpy(used),
        None if masks is None else torch.from_numpy(masks),
        torch.from_numpy(np.stack(affines)),
        torch.tensor(views),
        None if label_maps is None else torch.from_numpy(label_maps),
    )
