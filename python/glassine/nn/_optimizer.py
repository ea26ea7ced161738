"""The optimizers' base class, and SGD."""

from collections.abc import Iterable, Sequence

from .. import _core
from .._core import Tensor
from .._errors import bad_argument
from ._cell import Cell


class Optimizer(Cell):
    """Updates `parameters` when called with a gradient for each, or by `step()` after `Tensor.backward()`.

    In a profile either ends a step, unless the program marks its own.
    """

    _native: _core.Optimizer

    def __init__(self, params: Iterable[Tensor]) -> None:
        super().__init__()
        is_collection = isinstance(params, Iterable) and not isinstance(params, Tensor)
        self.parameters = tuple(params) if is_collection else ()
        if not is_collection or not all(isinstance(parameter, Tensor) for parameter in self.parameters):
            raise bad_argument(type(self).__name__, "params", params, "a list of parameters", TypeError)

    def construct(self, gradients: Sequence[Tensor | None]) -> bool:
        self._native.update(gradients)
        return True

    def step(self) -> None:
        """Updates each parameter that has a `grad`."""
        self._native.step()

    def zero_grad(self) -> None:
        """Sets each parameter's `grad` to None."""
        self._native.zero_grad()

    @property
    def learning_rate(self) -> float:
        """May be set at any time; that compiles nothing."""
        return self._native.learning_rate

    @learning_rate.setter
    def learning_rate(self, rate: float) -> None:
        self._native.learning_rate = rate

    lr = learning_rate


class SGD(Optimizer):
    """Stochastic gradient descent, with momentum if asked for. Gradients are divided by `loss_scale`."""

    def __init__(
        self,
        params: Iterable[Tensor],
        learning_rate: float = 0.1,
        momentum: float = 0.0,
        dampening: float = 0.0,
        weight_decay: float = 0.0,
        nesterov: bool = False,
        loss_scale: float = 1.0,
    ) -> None:
        super().__init__(params)
        self._native = _core.SGD(
            self.parameters, learning_rate, momentum, dampening, weight_decay, nesterov, loss_scale
        )
