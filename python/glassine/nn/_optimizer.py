"""The optimizers' base class, and SGD."""

from collections.abc import Iterable, Sequence

from .. import _core
from .._core import Tensor
from .._errors import bad_argument
from ._cell import Cell

# Assigning one of these would otherwise look as though it had changed the optimizer.
_SETTINGS = frozenset(
    {"parameters", "learning_rate", "momentum", "dampening", "nesterov", "loss_scale"}
    | {"weight_decay", "betas", "eps", "amsgrad", "maximize"}
)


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
    def lr(self) -> float:
        """The learning rate. It may be set at any time, and that compiles nothing."""
        return self._native.learning_rate

    @lr.setter
    def lr(self, rate: float) -> None:
        self._native.learning_rate = rate

    def __setattr__(self, name: str, value: object) -> None:
        if name in _SETTINGS and "_native" in self.__dict__:
            raise AttributeError(f"{type(self).__name__}: '{name}' is fixed; only `lr` can be set")
        super().__setattr__(name, value)

    def _require_numbers(self, **settings: object) -> None:
        for arg, value in settings.items():
            if not hasattr(value, "__float__"):
                raise bad_argument(type(self).__name__, arg, value, "a number", TypeError)


class SGD(Optimizer):
    """Stochastic gradient descent, with momentum if asked for. Gradients are divided by `loss_scale`.

    As in MindSpore, weight decay spares the parameters of normalisations: those with `beta` or `gamma` in
    their names.
    """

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
        self._require_numbers(
            learning_rate=learning_rate,
            momentum=momentum,
            dampening=dampening,
            weight_decay=weight_decay,
            loss_scale=loss_scale,
        )
        names = [getattr(parameter, "name", "") for parameter in self.parameters]
        undecayed = [i for i, name in enumerate(names) if "beta" in name or "gamma" in name]
        self._native = _core.SGD(
            self.parameters, learning_rate, momentum, dampening, weight_decay, nesterov, loss_scale, undecayed
        )
