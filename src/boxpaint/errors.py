"""The one error that users see, and the wording that its messages share."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class BoxpaintError(ValueError):
    """Bad input. The message names the file, the place and the remedy."""


@contextmanager
def fetching(name: object, remedy: str) -> Iterator[None]:
    """Turns a library's failure to load or download `name` into one line, which ends with the remedy."""
    try:
        yield
    except (BoxpaintError, ModuleNotFoundError):
        raise
    except Exception as error:  # Each hub raises the errors of its own HTTP library.
        reason = str(error).strip().partition("\n")[0]
        raise BoxpaintError(f"Could not load {name}: {reason} {remedy}".rstrip()) from None


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the known names nearest to a wrong one."""
    names = {name.casefold(): name for name in known}
    near = get_close_matches(word.casefold(), names, n=3, cutoff=0.6)
    if near:
        return f"Did you mean {' or '.join(repr(names[name]) for name in near)}?"
    if len(names) <= 12:
        return f"Choose from {', '.join(map(repr, names.values()))}."
    nearest = get_close_matches(word.casefold(), names, n=5, cutoff=0)
    return f"The nearest are {', '.join(repr(names[name]) for name in nearest)}."
