"""Trains and runs neural networks on CPUs, and shows where every step's time goes."""

from . import dataset, mint, nn, ops, profiler, runtime
from ._autograd import enable_grad, grad, no_grad, value_and_grad
from ._core import (
    DType,
    Generator,
    Progress,
    Tensor,
    __version__,
    default_generator,
    from_dlpack,
    from_numpy,
    is_grad_enabled,
    stop_gradient,
)
from ._jit import jit
from ._parameter import Parameter
from ._random import initial_seed, manual_seed, seed, set_seed

bool_ = DType.bool_
int8 = DType.int8
int16 = DType.int16
int32 = DType.int32
int64 = DType.int64
uint8 = DType.uint8
uint16 = DType.uint16
uint32 = DType.uint32
uint64 = DType.uint64
float16 = DType.float16
bfloat16 = DType.bfloat16
float32 = DType.float32
float64 = DType.float64

tensor = Tensor

__all__ = [
    "DType",
    "Generator",
    "Parameter",
    "Progress",
    "Tensor",
    "__version__",
    "bfloat16",
    "bool_",
    "dataset",
    "default_generator",
    "enable_grad",
    "float16",
    "float32",
    "float64",
    "from_dlpack",
    "from_numpy",
    "grad",
    "initial_seed",
    "int8",
    "int16",
    "int32",
    "int64",
    "is_grad_enabled",
    "jit",
    "manual_seed",
    "mint",
    "nn",
    "no_grad",
    "ops",
    "profiler",
    "runtime",
    "seed",
    "set_seed",
    "stop_gradient",
    "tensor",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "value_and_grad",
]
