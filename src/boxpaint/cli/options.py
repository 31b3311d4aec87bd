"""Turning the options of `boxpaint.options` into a command's flags."""

import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, ForwardRef, get_args

import typer

from boxpaint.errors import BoxpaintError
from boxpaint.keywords import Option, checked, declared, split_signature

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def with_flags(function: Callable[..., None], without: tuple[str, ...] = ()) -> Callable[..., None]:
    """A Typer command for a function that ends in `**options: Unpack[Group]`, with a flag for each option."""
    own, group = split_signature(function)
    flags = {name: _flag(name, *parts) for name, parts in declared(group).items() if name not in without}

    def command(**values: Any) -> None:
        given = {name: value for name, flag in flags.items() if (value := values.pop(name)) != flag.default}
        if isinstance(given.get("size"), str):
            given["size"] = parse_size(given["size"])
        function(**values, **checked(group, given))

    parameters = [*own, *flags.values()]
    command.__name__, command.__doc__ = function.__name__, function.__doc__
    command.__annotations__ = {one.name: one.annotation for one in parameters}
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return command


def _flag(name: str, kind: Any, option: Option) -> inspect.Parameter:
    """Any flag but a switch defaults to None, so that a given value can be told from a default one."""
    plain = option.cli if isinstance(kind, ForwardRef) else (get_args(kind) or [kind])[0]
    spelling = f"-{name}" if len(name) == 1 else f"--{name.replace('_', '-')}"
    text, default = option.help, None
    if plain is bool:
        default = bool(option.default)
        spelling = f" /--no-{spelling[2:]}" if default else spelling
    else:
        plain = (plain if plain in (int, float, Path, list[str]) else str) | None
        text += "" if option.default is None else f" Default: {option.default}."
    flag = typer.Option(spelling, help=text, show_default=False, rich_help_panel=option.group)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[plain, flag]
    )


def parse_size(text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"(\d{1,9})(?:\s*[xX×]\s*(\d{1,9}))?", text.strip())):
        raise BoxpaintError(f"--size {text!r} is not a size. Write the width and height, as in 256x192.")
    return int(found[1]), int(found[2] or found[1])
