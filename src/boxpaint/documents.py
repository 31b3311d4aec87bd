"""JSON, YAML and text files, read within limits and with errors that name the place."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from boxpaint.errors import BoxpaintError

YAML_SUFFIXES = (".yaml", ".yml")
MAX_DOCUMENT_BYTES = 2**26
MAX_NESTING = 64
MAX_ALIASED_CHARACTERS = 5_000_000

_TAG = "tag:yaml.org,2002:"
# Near YAML 1.2. PyYAML's own rules make `no` a boolean, `010` the number 8, and `1e-4` a string.
_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]*)",
    "float": r"[-+]?(([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)",
    "merge": r"<<",
}


class _Loader(yaml.CSafeLoader):
    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        keys = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in keys:
                    raise yaml.MarkedYAMLError(
                        None, None, f"the key {key.value!r} is there twice", key.start_mark
                    )
                keys.add(key.value)
        super().flatten_mapping(node)
        # A merged node comes here again each time it is used, so keep only the keys that won.
        node.value = list({(key.tag, str(key.value)): (key, value) for key, value in node.value}.values())


class _Dumper(yaml.SafeDumper):
    """Quotes whatever either set of rules would take for something other than text."""


for _kind, _pattern in _SCALARS.items():
    for _class in (_Loader, _Dumper):
        _class.add_implicit_resolver(_TAG + _kind, re.compile(rf"(?:{_pattern})\Z"), None)


def read_document(path: Path) -> Any:
    """The content of a YAML file, or of a JSON file if it has any other suffix."""
    with reading(path):
        _check_length(path.stat().st_size, path)
        content = path.read_bytes()
    return _parse_yaml(content, path) if path.suffix.lower() in YAML_SUFFIXES else _parse_json(content, path)


def read_json_lines(path: Path) -> Iterator[tuple[int, Any]]:
    """The number and the content of each line that is not blank."""
    with reading(path), path.open(encoding="utf-8-sig") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_DOCUMENT_BYTES + 1), ""), 1):
            _check_length(len(line), f"{path}, line {number}")
            if line.strip():
                yield number, _parse_json(line.rstrip(), path, number)


def read_front_matter(path: Path) -> Any:
    """The YAML between the two `---` lines that start a Markdown file, or None."""
    with reading(path):
        _check_length(path.stat().st_size, path)
        match = re.match(rb"(?s)(?:\xef\xbb\xbf)?---(\s*?\n.*?)\n---", path.read_bytes())
    return _parse_yaml(match[1], path) if match else None


def read_lines(path: Path) -> list[str]:
    """The lines of a text file, without the spaces around them."""
    with reading(path):
        return [line.strip() for line in path.read_text(encoding="utf-8-sig").split("\n")]


def yaml_text(content: Any) -> str:
    return yaml.dump(content, Dumper=_Dumper, sort_keys=False, default_flow_style=None, allow_unicode=True)


@contextmanager
def reading(path: Path, line: int | None = None) -> Iterator[None]:
    """Words the ways in which reading a file, or one line of it as JSON, can fail."""
    try:
        yield
    except FileNotFoundError:
        raise BoxpaintError(f"{path} does not exist. Check the path") from None
    except OSError as error:
        raise BoxpaintError(f"{path} cannot be read: {error.strerror}") from None
    except UnicodeError:
        raise BoxpaintError(f"{path} is not UTF-8 text. Save it as UTF-8") from None
    except RecursionError:
        raise _too_deep(path) from None
    except json.JSONDecodeError as error:
        raise BoxpaintError(
            f"{path}, line {line or error.lineno}, column {error.colno}: {error.msg.removesuffix(' at')}."
            " JSON takes straight double quotes and closed brackets, and no comments or trailing commas"
        ) from None


def _check_length(length: int, place: object) -> None:
    if length > MAX_DOCUMENT_BYTES:
        raise BoxpaintError(
            f"{place} is larger than the limit of {MAX_DOCUMENT_BYTES >> 20} MiB. Split it up"
        )


def _too_deep(place: object) -> BoxpaintError:
    return BoxpaintError(
        f"{place} is nested deeper than the limit of {MAX_NESTING} levels. Check its brackets"
    )


def _parse_json(content: bytes | str, path: Path, line: int | None = None) -> Any:
    place = f"{path}, line {line}" if line else path

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(mapping := dict(pairs)) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            raise BoxpaintError(f"{place}: the key {key!r} is there twice in {mapping!r:.60}. Keep one")
        return mapping

    def whole_number(digits: str) -> int | float:
        # Python refuses to convert thousands of digits; as a float they are refused with their place.
        return int(digits) if len(digits) < 100 else float(digits)

    with reading(path, line):
        document = json.loads(content, object_pairs_hook=without_repeats, parse_int=whole_number)
    level = [document]
    for _ in range(MAX_NESTING + 1):
        containers = [value for value in level if isinstance(value, dict | list)]
        if not containers:
            return document
        level = [
            item for value in containers for item in (value.values() if isinstance(value, dict) else value)
        ]
    raise _too_deep(place)


def _parse_yaml(content: bytes, path: Path) -> Any:
    try:
        _check_expansion(content, path)
        return yaml.load(content, _Loader)
    except BoxpaintError:
        raise
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f"{path}, line {mark.line + 1}, column {mark.column + 1}" if mark else path
        raise BoxpaintError(
            f"{place}: {' '.join(filter(None, [error.context, error.problem]))}. Write one YAML document with"
            " each key once, indented with spaces, and put text with a backslash or a colon in single quotes"
        ) from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
        # PyYAML lets Python's own errors through where a value does not fit its tag.
        reason = str(error).partition("\n")[0]
        raise BoxpaintError(f"{path}: {reason:.100}. Save it as plain YAML in UTF-8") from None


def _check_expansion(content: bytes, path: Path) -> None:
    """Measures the document before it is built, since a few lines of aliases can stand for gigabytes."""
    length = aliased = 0
    lengths: dict[str | None, int] = {}
    open_nodes: list[tuple[str | None, int]] = []
    for event in yaml.parse(content, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, length))
            length += 1
            # Until it is closed, an alias of this node would repeat it without end.
            lengths[event.anchor] = MAX_ALIASED_CHARACTERS + 1
            if len(open_nodes) > MAX_NESTING:
                raise _too_deep(path)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = open_nodes.pop()
            lengths[anchor] = length - start
        elif isinstance(event, yaml.ScalarEvent):
            lengths[event.anchor] = len(event.value) + 1
            length += lengths[event.anchor]
        elif isinstance(event, yaml.AliasEvent):
            length += lengths.get(event.anchor, 0)
            aliased += lengths.get(event.anchor, 0)
            if aliased > MAX_ALIASED_CHARACTERS:
                raise BoxpaintError(
                    f"{path}: aliases repeat more than the limit of {MAX_ALIASED_CHARACTERS:,} characters."
                    " Write the values out"
                )
