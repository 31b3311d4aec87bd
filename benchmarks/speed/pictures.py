"""Generating and editing in Python, with the model loaded."""

import numpy as np
from diffusers import DiffusionPipeline
from PIL import Image
from timing import crowded, seconds, table

import boxpaint
from boxpaint.detection.placement import Placement
from boxpaint.detection.shape_finder import find_shapes
from boxpaint.models.folder import BUNDLED


def sampling() -> None:
    cells, student = boxpaint.load("cells"), boxpaint.load("cells-fast")

    def row(name: str, layout: boxpaint.Layout, n: int, repeats: int, baseline: bool = True) -> list[str]:
        actions = [lambda: cells(layout, n=n), lambda: student(layout, n=n)]
        actions += [lambda: cells(layout, n=n, preset="paper")] * baseline
        default, fast, *paper = (value / n for value in seconds(*actions, repeats=repeats))
        if not paper:
            return [name, "", f"{default:.2f} s", f"{fast:.2f} s"]
        return [
            name,
            f"{paper[0]:.2f} s",
            *(f"{ours:.3f} s, {paper[0] / ours:.1f}x" for ours in (default, fast)),
        ]

    cells(crowded(128, 128)), student(crowded(128, 128))
    rows = [
        row("128x128, alone", crowded(128, 128), 1, 7),
        row("128x128, one of 8", crowded(128, 128), 8, 2),
        row("512x512, 121 objects", crowded(512, 512), 1, 1),
        row("1280x720, 448 objects, in tiles", crowded(1280, 720), 1, 1, baseline=False),
    ]
    table(["A picture", "`--preset paper`", "`cells`", "`cells-fast`"], rows)


def _squares(count: int) -> boxpaint.Layout:
    corners = [np.array(divmod(index * 7 % 16, 4)) / 4 for index in range(count)]
    colors = ["red", "blue", "yellow", "white"]
    objects = [
        {"label": f"{colors[index % 4]} square", "box": [*(corner + 0.025), *(corner + 0.225)]}
        for index, corner in enumerate(corners)
    ]
    return boxpaint.Layout(background="grass", objects=objects)


def layers() -> None:
    shapes = boxpaint.load("shapes")

    def row(count: int) -> list[str]:
        layout, scores, seeds = _squares(count), {None: Placement(), "paper": Placement()}, iter(range(6))

        def draw(preset: str | None) -> None:
            drawn.append((preset, shapes(layout, preset=preset, seed=next(seeds) // 2).images[0]))

        drawn: list[tuple[str | None, Image.Image]] = []
        ours, paper = seconds(lambda: draw(None), lambda: draw("paper"))
        for preset, image in drawn:
            scores[preset].add(layout, find_shapes(image))
        placed = [f"{score.total.placed} of {score.total.asked}" for score in scores.values()]
        return [str(count), f"{paper:.2f} s", f"{ours:.2f} s, {paper / ours:.1f}x", *placed[::-1]]

    shapes(_squares(1))
    table(
        ["Objects", "`--preset paper`", "Default", "Placed, paper", "Placed, default"],
        map(row, (1, 4, 8, 16)),
    )

    stock, settings = (
        DiffusionPipeline.from_pretrained(BUNDLED / "shapes", dtype=shapes.model.dtype),
        shapes.config.sampling,
    )
    stock.set_progress_bar_config(disable=True)

    def plain(n: int) -> list[str]:
        ours, theirs = seconds(
            lambda: shapes({"prompt": "grass", "objects": []}, n=n),
            lambda: stock(
                "grass",
                num_images_per_prompt=n,
                num_inference_steps=settings.steps,
                guidance_scale=settings.guidance,
            ),
            repeats=15 if n == 1 else 7,
        )
        return [str(n), f"{theirs:.3f} s", f"{ours:.3f} s, {theirs / ours:.2f}x"]

    assert settings.guided_range is None, "the two would not take equal passes"
    table(["Pictures with no objects", "diffusers", "boxpaint"], map(plain, (1, 8)))


def editing() -> None:
    cells = boxpaint.load("cells")

    def row(width: int, height: int, zoom: int) -> list[str]:
        source = crowded(width, height)
        photo = cells(source, steps=1).images[0].resize((zoom * width, zoom * height))
        photo.info.clear()  # Or the edit would take its one step.
        first, *rest = source.objects
        shifted = first.changed(box=np.add(first.box, (0, 8 / height) * 2).tolist())
        times = seconds(
            *(
                lambda objects=objects: cells.edit(photo, source=source, target={"objects": objects})
                for objects in (rest, [shifted, *rest])
            )
        )
        return ["{}x{}".format(*photo.size), *(f"{value:.2f} s" for value in times)]

    table(["An edit with `cells`", "Remove", "Move"], [row(128, 128, 1), row(640, 480, 6)])
