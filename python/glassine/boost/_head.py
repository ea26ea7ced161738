"""The normalised head that LessBN puts in the place of a dense layer."""

from typing import Any, Self

from .. import _core, amp, nn
from .._core import DType, Tensor
from .._parameter import Parameter

_LEAST_SQUARED_NORM = 1e-4  # As in MindSpore's L2Normalize.


def _unit_rows(x: Tensor) -> Tensor:
    with amp.autocast(enabled=False):
        wide = x if x.dtype == DType.float64 else x.to(DType.float32)  # Squares overflow float16.
        return (wide * wide.square().sum(-1, keepdims=True).maximum(_LEAST_SQUARED_NORM).rsqrt()).to(x.dtype)


class CommonHeadLastFN(nn.Cell):
    """multiplier * (x @ weight.T + bias), with the rows of x and of the weight scaled to a length of 1."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        weight_init: Any = "normal",
        bias_init: Any = "zeros",
        has_bias: bool = True,
    ) -> None:
        super().__init__()
        self._take_over(nn.Dense(in_channels, out_channels, weight_init, bias_init, has_bias))

    def _take_over(self, dense: nn.Dense) -> None:
        self.in_channels, self.out_channels = dense.in_channels, dense.out_channels
        self.weight = dense.weight
        self.multiplier = Parameter(_core.ones(1, dense.weight.dtype), None, dense.weight.requires_grad)
        self.bias = dense.bias
        self.activation = dense.activation

    @classmethod
    def _replacing(cls, dense: nn.Dense) -> Self:
        """With the layer's own weight, which an optimizer may hold already, and no bias."""
        head = cls.__new__(cls)
        head._take_over(dense)
        head.bias, head.training = None, dense.training
        return head

    def construct(self, x: Tensor) -> Any:
        result = _core.dense(_unit_rows(x), _unit_rows(self.weight), self.bias) * self.multiplier
        return result if self.activation is None else self.activation(result)

    def extend_repr(self) -> str:
        return f"input_channels={self.in_channels}, output_channels={self.out_channels}"


def normalize_heads(network: nn.Cell) -> dict[Tensor, list[Tensor]]:
    """Replaces the last dense child of each cell. Returns what has become of each of their parameters."""
    cells = [cell for _, cell in network.cells_and_names()]
    heads: dict[nn.Dense, CommonHeadLastFN] = {}
    for cell in cells:
        layers = [child for child in cell.cells() if isinstance(child, nn.Dense | CommonHeadLastFN)]
        dense = layers[-1] if layers else None
        # A subclass that computes something else stays.
        if isinstance(dense, nn.Dense) and type(dense).construct is nn.Dense.construct:
            heads[dense] = CommonHeadLastFN._replacing(dense)
    replacements: dict[Tensor, list[Tensor]] = {dense.bias: [] for dense in heads if dense.bias is not None}
    for head in heads.values():
        replacements.setdefault(head.weight, [head.weight]).append(head.multiplier)
    for cell in cells:
        for name, child in cell.name_cells().items():
            if isinstance(child, nn.Dense) and child in heads:
                _put(cell, name, heads[child])
    return replacements


def _put(cell: nn.Cell, name: str, head: CommonHeadLastFN) -> None:
    weight_name = head.weight.name
    if isinstance(cell, nn.CellDict):
        cell[name] = head
    elif isinstance(cell, nn.CellList) and name.isdigit():
        cell[int(name)] = head
    else:
        setattr(cell, name, head)
    head.weight.name = weight_name  # Checkpoints and the optimizer's state know it by this one.
    head.multiplier.name = weight_name.removesuffix("weight") + "multiplier"
