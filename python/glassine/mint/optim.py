"""Optimizers with PyTorch's signatures."""

from collections.abc import Iterable

from .. import _core
from .._core import Tensor
from .._errors import bad_argument
from ..nn._optimizer import Optimizer


class AdamW(Optimizer):
    """Adam with decoupled weight decay, by PyTorch's formula."""

    def __init__(
        self,
        params: Iterable[Tensor],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(params)
        if not isinstance(betas, tuple | list) or len(betas) != 2:
            raise bad_argument("AdamW", "betas", betas, "two numbers", TypeError)
        self._require_numbers(lr=lr, eps=eps, weight_decay=weight_decay)
        self._native = _core.AdamW(self.parameters, lr, *betas, eps, weight_decay, amsgrad, maximize)


__all__ = ["AdamW"]
