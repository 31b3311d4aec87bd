"""Whether a score can be compared with those in LayoutDiffusion's paper. No torch."""

from typing import Any, NamedTuple


class Table(NamedTuple):
    name: str
    # The number of layouts in the paper, then the number in the authors' repository if that differs.
    layouts: tuple[int, ...]
    samples: int
    sides: tuple[int, ...]


TABLES = {
    "coco-stuff": Table("Table 1, COCO-Stuff", (3097,), 5, (128, 256)),
    "vg": Table("Table 1, Visual Genome", (5096, 5097), 1, (128, 256)),
    "coco-stuff-crowds": Table("Table 3", (2048,), 1, (256,)),
}


def compare_with_paper(protocol: dict[str, Any], metrics: list[str]) -> dict[str, Any]:
    """Lists, for each metric, how it differs from the paper's. An empty list means it is comparable."""
    generated, real, networks = protocol["generated"], protocol["real"], protocol["networks"]
    table, shared = TABLES.get(real["protocol"] or ""), []
    if table is None:
        shared.append("the data is not under the protocol coco-stuff, coco-stuff-crowds or vg")
    else:
        if real["photos"] not in table.layouts or generated["layouts"] != real["photos"]:
            shared.append(f"the paper has {table.layouts[0]:,} layouts and as many real photos")
        if generated["size"] not in [[side, side] for side in table.sides]:
            shared.append(f"the paper's pictures are {' or '.join(map(str, table.sides))} px square")
        if real["resampling"] != "bilinear":
            shared.append("the paper resizes real photos bilinearly (--preset paper)")

    def own(metric: str) -> list[str]:
        reasons = []
        if table and metric != "ds" and generated["pictures"] != table.samples * generated["layouts"]:
            reasons.append(f"the paper's number of pictures for each layout is {table.samples}")
        if metric in ("fid", "is") and not networks["features"]["reference"]:
            reasons.append("the features are not the reference Inception's")
        if metric == "ds" and not networks["lpips"]["reference"]:
            reasons.append("LPIPS is not on torchvision's AlexNet")
        if metric == "cas":
            reasons.append("the paper does not say how its classifier was trained")
        if metric == "ap":
            given = networks["detector"]["from_file"]
            reasons.append(
                "comparable only if YOLOv4 detected at 512 px" if given else "the detector is not YOLOv4"
            )
        return reasons

    differences = {
        metric: [*shared, *own(metric)]
        if metric in ("fid", "is", "ds", "cas", "ap")
        else ["the paper has no such figure"]
        for metric in metrics
    }
    comparable = {metric: not reasons for metric, reasons in differences.items()}
    return {"table": table and table.name, "comparable": comparable, "differences": differences}
