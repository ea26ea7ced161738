"""Names that MindSpore's scripts import from `mindspore.common`."""

import sys
from typing import TYPE_CHECKING

from .. import dtype
from .._core import Tensor
from .._imports import on_first_use
from .._parameter import Parameter, ParameterTuple
from .._random import get_seed, set_seed
from . import initializer

_find, __dir__ = on_first_use(__name__)

if TYPE_CHECKING:
    from .. import JitConfig, Symbol, jit, lazy_inline, mutable, no_inline, tensor
else:

    def __getattr__(name: str) -> object:
        # The compiler's names load the layers, which load this package.
        return getattr(sys.modules["glassine"], name) if name in __all__ else _find(name)


__all__ = [
    "JitConfig",
    "Parameter",
    "ParameterTuple",
    "Symbol",
    "Tensor",
    "dtype",
    "get_seed",
    "initializer",
    "jit",
    "lazy_inline",
    "mutable",
    "no_inline",
    "set_seed",
    "tensor",
]
