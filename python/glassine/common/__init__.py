"""Names that MindSpore's scripts import from `mindspore.common`."""

from .. import JitConfig, Symbol, dtype, jit, lazy_inline, mutable, no_inline, tensor
from .._core import Tensor
from .._imports import on_first_use
from .._parameter import Parameter, ParameterTuple
from .._random import get_seed, set_seed
from . import initializer

__getattr__, __dir__ = on_first_use(__name__)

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
