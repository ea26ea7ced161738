"""Errors in the same shape as the native ones."""

import reprlib


def bad_argument(
    op: str, arg: str, got: object, wanted: str, kind: type[Exception] = ValueError
) -> Exception:
    return kind(f"{op}: argument '{arg}': got {reprlib.repr(got)}, wanted {wanted}")
