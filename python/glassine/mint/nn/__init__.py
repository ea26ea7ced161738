"""Layers and their functions, with PyTorch's signatures."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ... import nn
from ...nn import CrossEntropyLoss, Flatten, ReLU
from . import functional

if TYPE_CHECKING:
    from ..._core import DTypeLike


class Linear(nn.Dense):
    """`nn.Dense` under PyTorch's names."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        weight_init: Any = None,
        bias_init: Any = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__(in_features, out_features, weight_init, bias_init, bias, dtype=dtype)
        self.in_features = in_features
        self.out_features = out_features


__all__ = ["CrossEntropyLoss", "Flatten", "Linear", "ReLU", "functional"]
