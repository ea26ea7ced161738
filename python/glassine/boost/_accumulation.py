"""One update from the gradients of several batches."""

from collections.abc import Callable, Sequence
from typing import Any

from .. import _core, amp, nn
from .._autograd import no_grad
from .._core import DType, Tensor
from .._errors import bad_argument, counted, instance
from .._parameter import Parameter, ParameterTuple

Gradients = Sequence[Tensor | None]  # One per parameter of an optimizer; None leaves that one alone.


class GradientAccumulation(nn.Cell):
    """Called with (loss, gradients). Every `max_accumulation_step` calls, the optimizer gets their mean.

    Returns the loss. The sums and the count are among the cell's parameters, so a checkpoint keeps them.
    """

    def __init__(self, max_accumulation_step: int, optimizer: nn.Optimizer) -> None:
        super().__init__(auto_prefix=False)
        op = type(self).__name__
        self.max_accumulation_step = counted(op, "max_accumulation_step", max_accumulation_step)
        self.optimizer = instance(op, "optimizer", optimizer, nn.Optimizer)
        self.accumulation_step = Parameter(Tensor(0, DType.int32))
        # In 16 bits, a small gradient would vanish beside the sum.
        self.sums = ParameterTuple(
            Parameter._around(
                _core.zeros(weight.shape, DType.float64 if weight.dtype == DType.float64 else DType.float32),
                f"grad_accumulation.{getattr(weight, 'name', i)}",
            )
            for i, weight in enumerate(optimizer.parameters)
        )

    def _check(self, grads: Any) -> None:
        op = type(self).__name__
        if not isinstance(grads, tuple | list) or len(grads) != len(self.sums):
            raise bad_argument(op, "grads", grads, f"{len(self.sums)}, one per parameter")
        for i, (total, grad) in enumerate(zip(self.sums, grads, strict=True)):
            if grad is not None and not (isinstance(grad, Tensor) and grad.shape == total.shape):
                wanted = f"a tensor of the shape {total.shape} at position {i}"
                raise bad_argument(op, "grads", getattr(grad, "shape", grad), wanted)

    def _add(self, grads: Gradients, update: Callable[[Gradients], object]) -> None:
        """Calls `update` with the means when it is due."""
        self._check(grads)
        # No pending op writes the count, so reading it is no graph break.
        count = int(self.accumulation_step) + 1
        with no_grad(), amp.autocast(enabled=False):
            for total, grad in zip(self.sums, grads, strict=True):
                if grad is not None:
                    total.add_(grad.to(total.dtype) / self.max_accumulation_step)
            if count >= self.max_accumulation_step:
                update(self.sums)
                count = 0
                for total in self.sums:
                    total.zero_()
            self.accumulation_step.fill_(count)

    def construct(self, loss: Any, grads: Gradients) -> Any:
        self._add(grads, self.optimizer)
        return loss
