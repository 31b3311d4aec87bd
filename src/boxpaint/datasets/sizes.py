"""Photos whose size is not the one that their annotations record."""

from boxpaint.datasets.entries import Entry
from boxpaint.datasets.photos import Header, read_header
from boxpaint.datasets.plausibility import fits
from boxpaint.datasets.problems import Problems

# A quick read checks about this many photos. It checks the rest only if one of those has a swapped size.
_SAMPLED_PHOTOS = 200


def reconcile_sizes(entries: list[Entry], problems: Problems, thorough: bool) -> list[Entry]:
    """Corrects swapped widths and heights. Drops a photo if it is unclear where its boxes belong."""
    sized = [entry for entry in entries if entry.photo and entry.size and not entry.in_fractions]
    sample = sized[:: len(sized) // _SAMPLED_PHOTOS + 1]
    if not thorough and not any(_is_sideways(entry, read_header(str(entry.photo))) for entry in sample):
        return entries
    sideways = []
    for entry in sized:
        if header := read_header(str(entry.photo)):
            if _is_sideways(entry, header):
                sideways.append((entry, header, _drawn_upright(entry, header)))
            elif thorough and entry.size != header.upright_size:
                problems.add(
                    "Photos of another size than their annotations say, boxes scaled to fit", entry.photo
                )
    # One tool probably wrote the whole set. So if the clear cases all agree, they decide the unclear ones.
    verdicts = {upright for _, _, upright in sideways} - {None}
    skipped = set()
    for entry, header, upright in sideways:
        if upright or (upright is None and verdicts == {True}):
            entry.size = header.upright_size
            problems.add("Annotations with width and height swapped, read in the photo's pixels", entry.photo)
        elif entry.size == header.stored_size:
            problems.add("Photos labelled before their EXIF rotation, boxes turned with them", entry.photo)
        elif entry.shapes:
            skipped.add(id(entry))
            problems.add(
                "Photos that were turned after labelling, or whose recorded width and height are swapped,"
                " skipped (turn them back, or correct the size)",
                entry.photo,
            )
    return [entry for entry in entries if id(entry) not in skipped]


def _is_sideways(entry: Entry, header: Header | None) -> bool:
    return header is not None and entry.size == header.upright_size[::-1] != header.upright_size


def _drawn_upright(entry: Entry, header: Header) -> bool | None:
    """Whether the boxes were drawn on the upright photo. None if they fit it just as well sideways."""
    upright, sideways = (
        all(fits(shape, size) for shape in entry.shapes) for size in (header.upright_size, entry.canvas)
    )
    return None if upright == sideways else upright
