"""Parsers for annotation files, which may be very large: JSON by a schema, and XML."""

import codecs
import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import msgspec
from defusedxml import DefusedXmlException, ElementTree

from boxpaint.documents import reading
from boxpaint.errors import BoxpaintError


def read_json(path: Path, schema: Any) -> Any:
    """Only the fields that `schema` names are built, and those of type Raw stay unparsed."""
    with reading(path):
        content = path.read_bytes().removeprefix(codecs.BOM_UTF8)
        try:
            try:
                return msgspec.json.decode(content, type=schema, strict=False)
            except msgspec.ValidationError:
                raise
            except msgspec.DecodeError:
                # Python's slower parser accepts NaN, and names the line of a real syntax error.
                return msgspec.json.decode(
                    msgspec.json.encode(json.loads(content)), type=schema, strict=False
                )
        except msgspec.ValidationError as error:
            raise BoxpaintError(f"{path}: {error}. Correct that value, or export the file again") from None


def read_xml(path: Path) -> Element:
    with reading(path):
        content = path.read_bytes()
    try:
        return ElementTree.fromstring(content.lstrip())
    except DefusedXmlException:
        raise BoxpaintError(f"{path} defines XML entities, which are not read. Remove its DOCTYPE") from None
    except (ParseError, LookupError, ValueError) as error:
        raise BoxpaintError(
            f"{path} is not valid XML: {error}. Correct it, or export it again as UTF-8"
        ) from None


def number(text: str | None, name: str) -> float:
    try:
        if math.isfinite(value := float(text or "")):
            return value
    except ValueError:
        pass
    raise ValueError(
        f"{name} is {'missing' if text is None else repr(text[:40])}. Write a number, as in 12.5"
    )


@contextmanager
def placed(place: object) -> Iterator[None]:
    """Turns a ValueError into a BoxpaintError whose message starts with `place`."""
    try:
        yield
    except ValueError as error:
        raise BoxpaintError(f"{place}: {error}") from None
