"""Typed, frozen settings, with errors that name the key and the nearest valid one."""

import dataclasses
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cache
from typing import Annotated, Any, cast, dataclass_transform

import pydantic
from pydantic import Field

MAX_VALUES, MAX_DEPTH = 100_000, 32  # of a YAML file

Count = Annotated[int, Field(gt=0)]
Natural = Annotated[int, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
Weight = Annotated[float, Field(ge=0)]
Fraction = Annotated[float, Field(ge=0, le=1)]


class UserError(Exception):
    """Something that the user can put right. The command line prints it without a traceback."""


def unknown(kind: str, name: object, valid: Iterable[str]) -> str:
    """A message that names the nearest valid choice."""
    valid = sorted(valid)
    nearest = get_close_matches(str(name).lower(), valid, n=1, cutoff=0.5)
    hint = f"did you mean {nearest[0]!r}? " if nearest else ""
    return f"unknown {kind} {name!r}; {hint}Valid: {', '.join(valid)}"


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(dataclasses.field,))
class Section:
    """Base of every group of settings: subclasses become frozen, validated dataclasses."""

    def __init_subclass__(cls) -> None:
        # Defaults are validated too, so that 32 is 32.0 both before and after a trip through a file.
        strictness = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False, validate_default=True)
        pydantic.dataclasses.dataclass(cls, frozen=True, kw_only=True, config=strictness)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _check_keys(cls, values: Any) -> Any:
        types = {field.name: field.type for field in dataclasses.fields(cls)}  # type: ignore[arg-type]
        for key, value in values.items() if isinstance(values, dict) else ():
            if key not in types:
                raise ValueError(unknown("key", key, types))
            if isinstance(value, bool) and types[key] is not bool and "bool" not in str(types[key]):
                raise ValueError(f"{key!r} cannot be {str(value).lower()}")
        return values


@cache
def _adapter(section: Any) -> pydantic.TypeAdapter:
    return pydantic.TypeAdapter(section)


def parse[T](section: type[T], values: Any, where: str = "") -> T:
    """Check plain data against a section. `where` is the section's key, for messages."""
    try:
        return _adapter(cast(Any, section)).validate_python(values)
    except pydantic.ValidationError as error:
        raise UserError("\n".join(_explain(e, where) for e in error.errors())) from None


def _explain(error: Any, where: str) -> str:
    key = ".".join(str(part) for part in (where, *error["loc"]) if part != "")
    if error["type"] == "value_error":
        message = str(error["ctx"]["error"])
    elif error["type"] == "literal_error":
        message = unknown("value", error["input"], error["ctx"]["expected"].split("'")[1::2])
    elif error["type"] == "missing":
        message = "is required"
    else:
        message = f"{error['msg'].lower()}, not {error['input']!r}"
    return f"{key}: {message}" if key else message


def check_yaml_size(events: Iterable[Any]) -> None:
    """From a parser's events, before anything is built: aliases can make a few lines stand for billions of values."""
    total, sizes, opened = 0, dict[str, int](), list[tuple[str, int]]()
    for event in events:
        kind = type(event).__name__
        if kind in ("MappingStartEvent", "SequenceStartEvent"):
            opened.append((event.anchor, total))
            sizes[event.anchor] = MAX_VALUES  # until it ends, an alias of it is within itself
        elif kind in ("MappingEndEvent", "SequenceEndEvent"):
            anchor, before = opened.pop()
            sizes[anchor] = total - before
        total += sizes.get(event.anchor, 1) if kind == "AliasEvent" else 1
        if total > MAX_VALUES or len(opened) > MAX_DEPTH:
            raise UserError(f"with its aliases written out, it exceeds {MAX_VALUES:,} values or {MAX_DEPTH} levels")


def to_dict(section: Section, defaults: bool = True) -> dict[str, Any]:
    return _adapter(cast(Any, type(section))).dump_python(section, exclude_defaults=not defaults)


def flatten(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        nested = isinstance(value, dict) and value
        flat |= flatten(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": value}
    return flat


def differences(first: Section, second: Section) -> dict[str, tuple[Any, Any]]:
    """The dotted keys whose values differ, with both values."""
    a, b = flatten(to_dict(first)), flatten(to_dict(second))
    pairs = {key: (a.get(key), b.get(key)) for key in a | b}
    return {key: (x, y) for key, (x, y) in pairs.items() if x != y and {} not in (x, y)}
