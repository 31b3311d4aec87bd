"""Checking the options of `options.py`, and turning them into a function's keywords."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, wraps
from typing import Any, ForwardRef, TypeVar, cast, get_args

from boxpaint.errors import BoxpaintError

Group = TypeVar("Group", bound=Mapping[str, Any])
Function = TypeVar("Function", bound=Callable[..., Any])
# Is called with the share of the work that is done, and a few words on the current stage.
OnProgress = Callable[[float, str], None]


@dataclass(frozen=True)
class Option:
    help: str
    default: Any = None
    ge: float | None = None
    le: float | None = None
    # The heading in `--help`.
    group: str | None = None
    # The type on the command line, for an option whose Python type is in quotes.
    cli: Any = str


def ignore_progress(share: float, text: str) -> None:
    pass


@cache
def declared(group: type) -> dict[str, tuple[Any, Option]]:
    """The type and the declaration of each option in a group."""
    return {name: get_args(hint) for name, hint in group.__annotations__.items()}


def checked(group: type[Group], given: Mapping[str, Any], source: str = "options") -> Group:
    """The given options that are not None. An unknown name or a bad value is an error."""
    record = _record(cast(type, group)).checked({k: v for k, v in given.items() if v is not None}, source)
    return cast(Group, {name: getattr(record, name) for name in record.model_fields_set})


def select(group: type[Group], options: Mapping[str, Any]) -> Group:
    """Every option of the group: its value in `options`, or else its default."""
    defaults = {name: option.default for name, (_, option) in declared(cast(type, group)).items()}
    return cast(Group, defaults | {k: v for k, v in options.items() if k in defaults and v is not None})


def refuse(options: Mapping[str, Any], why: str, *names: str) -> None:
    """It is an error if any of the named options is set. Without names, all of them count."""
    for name in filter(options.get, names or options):
        raise BoxpaintError(f"--{name} {why}. Leave it out.")


def split_signature(function: Callable[..., Any]) -> tuple[list[inspect.Parameter], Any]:
    """The ordinary parameters of a function that ends in `**options: Unpack[Group]`, and that group."""
    *own, options = inspect.signature(function).parameters.values()
    return own, get_args(options.annotation)[0]


def keywords(function: Function) -> Function:
    """Checks a function's `**options`, and lists each of them in its signature and its docstring."""
    own, group = split_signature(function)

    @wraps(function)
    def call(*arguments: Any, **given: Any) -> Any:
        named = {one.name: given.pop(one.name) for one in own if one.name in given}
        return function(*arguments, **named, **checked(group, given))

    parameters, lines = list(own), [inspect.getdoc(function) or "", "", "Keyword Args:"]
    for name, (kind, option) in declared(group).items():
        shown = kind.__forward_arg__ if isinstance(kind, ForwardRef) else kind
        parameters.append(
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=option.default, annotation=shown)
        )
        lines.append(f"    {name}: {option.help}")
    call.__signature__ = inspect.signature(function).replace(parameters=parameters)  # type: ignore[attr-defined]
    call.__doc__ = "\n".join(lines)
    return cast(Function, call)


@cache
def _record(group: type) -> Any:
    from pydantic import Field, create_model

    from boxpaint.validation import Record

    fields: dict[str, Any] = {
        name: (Any if isinstance(kind, ForwardRef) else kind, Field(None, ge=option.ge, le=option.le))
        for name, (kind, option) in declared(group).items()
    }
    return create_model(group.__name__, __base__=Record, **fields)
