"""What a kernel is called with."""

import dataclasses
import sys
from collections.abc import Hashable
from typing import Any

from .. import _core
from .._errors import bad_argument
from ._tensor import Axis, Declaration


def shared(kernel: str, name: str, given: Any) -> _core.Tensor:
    """A tensor on the argument's own memory."""
    if isinstance(given, _core.Tensor):
        return given
    if not hasattr(given, "__dlpack__"):
        raise bad_argument(kernel, name, given, "a tensor of Glassine, NumPy or PyTorch", TypeError)
    if getattr(given, "requires_grad", False):
        torch = sys.modules.get("torch")
        if torch is None or torch.is_grad_enabled():
            raise RuntimeError(
                f"{kernel}: argument '{name}' requires a gradient, and PyTorch cannot follow the kernel; "
                "detach it, or call the kernel under torch.no_grad or in a torch.autograd.Function"
            )
        given = given.detach()
    try:
        return _core.from_dlpack(given)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{kernel}: argument '{name}' cannot share its memory: {error}") from None


def static_sizes(
    kernel: str, name: str, declared: Declaration, shape: tuple[int, ...], dtype: _core.DType
) -> list[int | None]:
    """An argument's shape, with None for each dynamic size."""
    if dtype != (declared.dtype or dtype) or dtype.is_complex or dtype == _core.DType.qint4x2:
        wanted = f"{declared.dtype!r}, as declared" if declared.dtype else "bools, integers or floats"
        raise bad_argument(kernel, name, dtype, wanted, TypeError)
    count = len(declared.axes)
    if len(shape) < count or (len(shape) > count and not declared.has_more_axes):
        raise bad_argument(kernel, name, list(shape), f"the axes of its declared shape {declared}")
    sizes: list[int | None] = list(shape)
    for axis, size in enumerate(declared.axes):
        if size is Axis.DYNAMIC:
            sizes[axis] = None
        elif size is not Axis.STATIC and size != shape[axis]:
            wanted = f"size {size} on axis {axis}, as in its declared shape {declared}"
            raise bad_argument(kernel, name, list(shape), wanted)
    return sizes


def constant_key(kernel: str, name: str, given: Any) -> Hashable:
    """Equal for two values that trace alike."""
    if isinstance(given, float):
        return repr(given)
    if isinstance(given, list | tuple):
        return type(given), *(constant_key(kernel, name, item) for item in given)
    if isinstance(given, dict):
        return dict, constant_key(kernel, name, list(given.items()))
    if dataclasses.is_dataclass(given) and not isinstance(given, type):
        values = [getattr(given, field.name) for field in dataclasses.fields(given)]
        return type(given), constant_key(kernel, name, values)
    if hasattr(given, "__dlpack__"):
        raise TypeError(
            f"{kernel}: argument '{name}' is a tensor, so annotate its parameter with tile.Tensor"
        )
    # A plain object of settings would be hashed by its address, and a change to it missed.
    hasher: object = type(given).__hash__
    if hasher in (None, object.__hash__) and hasattr(given, "__dict__") and not callable(given):
        return given.__class__, constant_key(kernel, name, vars(given))
    if not isinstance(given, Hashable):
        raise bad_argument(kernel, name, given, "a value that can be hashed", TypeError)
    return type(given), given
