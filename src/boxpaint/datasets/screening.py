"""Drops the photos and boxes that cannot be used, and reports each kind."""

from concurrent.futures import ThreadPoolExecutor
from os import cpu_count

from msgspec.structs import replace

from boxpaint.datasets.entries import Entry, Shape
from boxpaint.datasets.photos import decodes, looks_whole, read_header
from boxpaint.datasets.problems import Problems
from boxpaint.layout import Box
from boxpaint.layout.limits import MAX_OBJECTS, MAX_OVERHANG, SIZE_LIMITS, size_is_allowed

# As shares of the image: a side this short counts as zero, and an overhang this small is not reported.
_NO_SIDE = 1e-9
_ROUNDING = 0.005


def screen_photos(entries: list[Entry], problems: Problems, thorough: bool) -> list[Entry]:
    """Drops entries with a missing or corrupt photo. `thorough` decodes every photo to check it.

    A split that has no photos at all is kept, because its layouts can still be drawn.
    """
    with_photos = {entry.split for entry in entries if entry.photo}
    photos = [entry.photo for entry in entries if entry.photo]
    if thorough:
        with ThreadPoolExecutor(cpu_count()) as pool:
            corrupt = {
                photo for photo, good in zip(photos, pool.map(decodes, photos), strict=True) if not good
            }
    else:
        corrupt = {photo for photo in photos if not looks_whole(photo)}
    kept = []
    for entry in entries:
        if entry.photo in corrupt:
            problems.add("Corrupt or oversized photos, skipped", entry.photo)
        elif entry.photo is None and entry.split in with_photos:
            problems.add("Images whose photo is missing, skipped", entry.name)
        else:
            if entry.photo is None:
                problems.add("Images without photos, usable as layouts only (see --images)", entry.name)
            kept.append(entry)
    return kept


def screen_sizes(entries: list[Entry], problems: Problems) -> list[Entry]:
    """Fills in missing sizes from the photos. Drops images of unknown size, or beyond the limits."""
    kept = []
    for entry in entries:
        if entry.size is None and not entry.in_fractions:
            header = read_header(entry.photo) if entry.photo else None
            if header is None:
                problems.add("Images of unknown size, skipped (give their photos with --images)", entry.name)
                continue
            entry.size = header.upright_size
        if entry.size and not size_is_allowed(entry.size):
            problems.add(f"Images beyond the limit ({SIZE_LIMITS}), skipped", entry.name)
        elif len(entry.shapes) > MAX_OBJECTS:
            problems.add(f"Images beyond the limit of {MAX_OBJECTS:,} objects, skipped", entry.name)
        else:
            kept.append(entry)
    return kept


def screen_shapes(entries: list[Entry], problems: Problems) -> None:
    for entry in entries:
        width, height = entry.canvas
        least = _NO_SIDE * max(width, height)
        # A box smaller than a pixel also gets the closer check below.
        pixel = 0 if entry.in_fractions else 1
        kept = []
        for shape in entry.shapes:
            x, y, w, h = shape.box
            # Nearly every box is inside its image. That test is inlined, because a call for each box is slow.
            inside = x >= 0 and y >= 0 and w > least and h > least and x + w <= width and y + h <= height
            plain = inside and (w >= pixel or h >= pixel) and shape.label and not shape.crowd
            if plain or _keep_odd_shape(shape, entry, problems):
                kept.append(shape)
        entry.crowds = tuple(shape for shape in kept if shape.crowd)
        entry.shapes = [shape for shape in kept if not shape.crowd] if entry.crowds else kept


def without_repeated_shapes(entry: Entry, problems: Problems) -> Entry:
    """Drops each shape that repeats an earlier one exactly. The entry itself is not changed."""
    if len({shape.box for shape in entry.shapes}) == len(entry.shapes):
        return entry
    firsts: dict[tuple[object, ...], list[Shape]] = {}
    kept = []
    for shape in entry.shapes:
        if shape in (alike := firsts.setdefault((shape.label, shape.box), [])):
            problems.add("Boxes that repeat another exactly, skipped", entry.label_file or entry.name)
        else:
            alike.append(shape)
            kept.append(shape)
    return replace(entry, shapes=kept)


def _keep_odd_shape(shape: Shape, entry: Entry, problems: Problems) -> bool:
    x0, y0, x1, y1 = _in_fractions(shape.box, entry.canvas)
    overhang = max(-x0, -y0, x1 - 1, y1 - 1)
    if not shape.label:
        kind = "Boxes without a label"
    elif not (x1 - x0 > _NO_SIDE and y1 - y0 > _NO_SIDE):
        kind = "Boxes of zero size"
    elif overhang > MAX_OVERHANG or max(x0, y0) >= 1 or min(x1, y1) <= 0:
        kind = "Boxes far outside their image" + entry.in_fractions * " (YOLO takes fractions, not pixels)"
    else:
        if shape.crowd:
            problems.add("Crowd regions, not learned or drawn as objects", entry.name)
        elif overhang > _ROUNDING:
            problems.add("Boxes a little outside their image, clipped", entry.name)
        elif not entry.in_fractions and max(shape.box[2:]) < 1:
            problems.add("Boxes smaller than a pixel (are they in fractions?)", entry.name)
        return True
    problems.add(f"{kind}, skipped", entry.name)
    return False


def _in_fractions(box: tuple[float, ...], canvas: tuple[int, int]) -> Box:
    x, y, w, h = box
    return x / canvas[0], y / canvas[1], (x + w) / canvas[0], (y + h) / canvas[1]


def clipped_box(box: tuple[float, ...], canvas: tuple[int, int]) -> Box:
    """A shape's box as corners in fractions, within the image."""
    x0, y0, x1, y1 = _in_fractions(box, canvas)
    return max(0.0, x0), max(0.0, y0), min(1.0, x1), min(1.0, y1)
