"""The base of every checked record: layouts, model configs and settings."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from boxpaint.errors import BoxpaintError, suggest


class Record(BaseModel):
    """Frozen, with finite numbers and no unknown keys. A newer `format_version` is refused."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any) -> Any:
        if version := cls.model_fields.get("format_version"):
            data = check_format_version(data, version.default)
        if isinstance(data, Mapping):
            for key in data:
                if key not in cls.model_fields:
                    raise ValueError(f"unknown key {key!r}. {suggest(str(key), cls.model_fields)}")
        return data

    @classmethod
    def checked(cls, data: Any, source: object) -> Self:
        """Validate `data`, which came from `source`, with a one-line error."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise BoxpaintError(f"{source}: {first_problem(error)}") from None

    def changed(self, **changes: Any) -> Self:
        """A copy with some fields replaced, checked again."""
        fields = {name: getattr(self, name) for name in type(self).model_fields}
        return self.checked(fields | changes, type(self).__name__)

    def with_options(self, options: Mapping[str, Any]) -> Self:
        """A copy in which each option that is not None replaces the field of its name."""
        given = {name: options[name] for name in type(self).model_fields if options.get(name) is not None}
        return self.checked(dict(self) | given, "options")


def check_format_version(data: Any, known: int) -> Any:
    """Refuses a newer format. Call it first: other checks would give misleading errors for one."""
    version = data.get("format_version") if isinstance(data, dict) else None
    if isinstance(version, int) and version > known:
        raise ValueError(
            f"format version {version} is newer than this boxpaint reads ({known}). Upgrade boxpaint"
        )
    # Each version so far only added keys that have defaults.
    return data | {"format_version": known} if isinstance(version, int) else data


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])
    if problem["type"] == "value_error":
        message = str(problem["ctx"]["error"])
    elif problem["type"] == "missing":
        message = "is missing; add it"
    else:
        message = f"{problem['msg'][0].lower()}{problem['msg'][1:]}, not {problem['input']!r:.60}"
    return f"{place.lstrip('.')}: {message}" if place else message
