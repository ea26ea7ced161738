"""Errors in the same shape as the native ones."""

import contextlib
import math
import reprlib
from collections.abc import Callable
from typing import Any, TypeVar

_T = TypeVar("_T")


def bad_argument(
    op: str, arg: str, got: object, wanted: str, kind: type[Exception] = ValueError
) -> Exception:
    return kind(f"{op}: argument '{arg}': got {reprlib.repr(got)}, wanted {wanted}")


def one_of(op: str, arg: str, got: _T, *choices: object) -> _T:
    if got not in choices:
        *others, last = map(repr, choices)
        raise bad_argument(op, arg, got, f"{', '.join(others)} or {last}" if others else last)
    return got


def counted(op: str, arg: str, got: Any, least: int = 1) -> int:
    if not hasattr(got, "__index__") or isinstance(got, bool):
        raise bad_argument(op, arg, got, "an int", TypeError)
    if got < least:
        raise bad_argument(op, arg, got, f"{least} or more")
    return int(got)


def bounded(op: str, arg: str, got: Any, least: float = 0, most: float = math.inf) -> float:
    if not hasattr(got, "__float__"):
        raise bad_argument(op, arg, got, "a number", TypeError)
    is_huge = isinstance(got, int) and got.bit_length() > 1023  # Not even a float holds it.
    if is_huge or not (least <= float(got) <= most and math.isfinite(got)):
        wanted = (
            f"a finite number, {least} or more" if most == math.inf else f"a number from {least} to {most}"
        )
        raise bad_argument(op, arg, got, wanted)
    return float(got)


def instance(op: str, arg: str, got: Any, kind: type[_T]) -> _T:
    if not isinstance(got, kind):
        raise bad_argument(op, arg, got, f"an instance of {kind.__name__}", TypeError)
    return got


def encodable(op: str, arg: str, got: str, encode: Callable[[str], bytes] = str.encode) -> str:
    """JSON can spell half of a character, and a zero, which no name holds."""
    with contextlib.suppress(UnicodeError):
        if b"\0" not in encode(got):
            return got
    raise bad_argument(op, arg, got, "text of whole characters, without a zero")


def per_axis(op: str, arg: str, got: Any, axes: int) -> tuple[Any, ...]:
    items = tuple(got) if isinstance(got, tuple | list) else (got,)
    if len(items) not in (1, axes):
        raise bad_argument(op, arg, got, f"one number or {axes}")
    return items * (axes // len(items))
