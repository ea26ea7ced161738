"""Layers and losses."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .. import _core
from .._core import DType, Tensor
from .._errors import bad_argument
from .._parameter import Parameter
from ._cell import Cell

if TYPE_CHECKING:
    from .._core import DTypeLike


class ReLU(Cell):
    """max(x, 0)."""

    def construct(self, input: Tensor) -> Tensor:
        return _core.relu(input)


class Flatten(Cell):
    """Makes one axis of those from `start_dim` to `end_dim`."""

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        super().__init__()
        self.start_dim = start_dim
        self.end_dim = end_dim

    def construct(self, x: Tensor) -> Tensor:
        return Tensor.flatten(x, self.start_dim, self.end_dim)


def _initial(arg: str, init: Any, shape: tuple[int, ...], fan_in: int, dtype: DTypeLike) -> Tensor:
    if init is None:
        return _core.fan_in_uniform(shape, fan_in, dtype)
    if isinstance(init, str):
        if init.lower() == "normal":
            return _core.randn(shape, dtype=dtype) * 0.01
        if init.lower() not in ("zeros", "ones"):
            raise bad_argument("Dense", arg, init, "None, a number, a tensor, 'zeros', 'ones' or 'normal'")
        init = init.lower() == "ones"
    if isinstance(init, int | float):
        return _core.full(shape, init, dtype=dtype)
    values = Tensor(init, dtype)
    if values.shape != shape:
        raise bad_argument("Dense", arg, values.shape, f"the shape {shape}")
    return values


class Dense(Cell):
    """activation(x @ weight.T + bias).

    An initialiser is a tensor, a number, 'zeros', 'ones' or 'normal' (standard deviation 0.01). None draws
    uniformly within 1 / sqrt(in_channels) of zero. The activation is None, 'relu' or a cell.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        weight_init: Any = None,
        bias_init: Any = None,
        has_bias: bool = True,
        activation: str | Cell | None = None,
        dtype: DTypeLike | None = DType.float32,
    ) -> None:
        super().__init__()
        for arg, count in (("in_channels", in_channels), ("out_channels", out_channels)):
            if not hasattr(count, "__index__") or isinstance(count, bool):
                raise bad_argument("Dense", arg, count, "an int", TypeError)
            if count < 1:
                raise bad_argument("Dense", arg, count, "1 or more")
        if not (activation is None or activation == "relu" or isinstance(activation, Cell)):
            raise bad_argument("Dense", "activation", activation, "None, 'relu' or a cell")
        if (
            not has_bias
            and bias_init is not None
            and not (isinstance(bias_init, str) and bias_init.lower() == "zeros")
        ):
            raise bad_argument("Dense", "bias_init", bias_init, "None or 'zeros', since has_bias is False")
        dtype = DType.float32 if dtype is None else dtype
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.has_bias = has_bias
        self.weight = Parameter(
            _initial("weight_init", weight_init, (out_channels, in_channels), in_channels, dtype)
        )
        self.bias = (
            Parameter(_initial("bias_init", bias_init, (out_channels,), in_channels, dtype))
            if has_bias
            else None
        )
        self.activation = ReLU() if isinstance(activation, str) else activation

    def construct(self, x: Tensor) -> Any:
        result = _core.dense(x, self.weight, self.bias)
        return result if self.activation is None else self.activation(result)

    def extend_repr(self) -> str:
        sizes = f"input_channels={self.in_channels}, output_channels={self.out_channels}"
        return f"{sizes}, has_bias={self.has_bias}"


class CrossEntropyLoss(Cell):
    """The cross-entropy of logits against class numbers or probabilities; see `ops.cross_entropy`."""

    def __init__(
        self,
        weight: Tensor | None = None,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__()
        if reduction not in ("mean", "sum", "none"):
            raise bad_argument("CrossEntropyLoss", "reduction", reduction, "'mean', 'sum' or 'none'")
        self.weight = weight
        self.ignore_index = ignore_index
        self.reduction = reduction
        self.label_smoothing = label_smoothing

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return _core.cross_entropy(
            logits, labels, self.weight, self.ignore_index, self.reduction, self.label_smoothing
        )
