"""How one setting is declared and checked."""

from dataclasses import Field, field
from numbers import Integral, Real
from typing import Any, TypeVar

from ground3d_ros.types import Ground3dError

Value = TypeVar("Value", bool, int, float, str)


def setting(
    default: Value, help: str, *, choices: tuple[str, ...] = (), between: tuple[float, float] | None = None
) -> Value:
    return field(default=default, metadata={"help": help, "choices": choices, "between": between})


def check(entry: "Field[Any]", value: Any) -> Any:
    """The value as the setting's own type, or an error that says what would do."""
    kind: type = type(entry.default)
    accepted = {int: Integral, float: Real}.get(kind, kind)
    if not isinstance(value, accepted) or isinstance(value, bool) != (kind is bool):
        raise Ground3dError(f"The setting {entry.name} takes a {kind.__name__}, not {value!r}.")
    choices, between = entry.metadata["choices"], entry.metadata["between"]
    if choices and value not in choices:
        raise Ground3dError(f"The setting {entry.name} is one of {', '.join(choices)}, not {value!r}.")
    if between and not between[0] <= value <= between[1]:
        raise Ground3dError(f"The setting {entry.name} lies between {between[0]} and {between[1]}, not at {value}.")
    return kind(value)
