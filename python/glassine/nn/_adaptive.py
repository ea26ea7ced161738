"""Optimizers whose update is a formula in ops. It is compiled, and so fused like a native one's."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar

from .. import _core, _scopes
from .._autograd import no_grad
from .._compiler import Compiler, Settings
from .._core import DType, Tensor
from .._errors import bad_argument, bounded
from .._parameter import Parameter
from ._optimizer import Optimizer, _Group

_run_compiled = Compiler("Optimizer.construct", Settings()).run


class _Updater:
    """One group's state and steps, with the interface of a native optimizer."""

    def __init__(
        self, op: str, group: _Group, starts: Mapping[str, float], step: Callable[..., Tensor]
    ) -> None:
        self._op, self._group, self._step = op, group, step
        self._parameters: list[Tensor] = group["params"]
        self.update_counts = _core.zeros(len(self._parameters), DType.int64)
        # 16 bits would lose the squares of small gradients.
        self._dtypes = [
            DType.float64 if p.dtype == DType.float64 else DType.float32 for p in self._parameters
        ]
        self._state = {
            kind: tuple(
                _core.full(p.shape, start, dtype=dtype)
                for p, dtype in zip(self._parameters, self._dtypes, strict=True)
            )
            for kind, start in starts.items()
        }

    def state(self) -> dict[str, tuple[Tensor, ...]]:
        return self._state

    def check(self, gradients: Any) -> None:
        if not isinstance(gradients, tuple | list) or len(gradients) != len(self._parameters):
            raise bad_argument(
                self._op, "gradients", gradients, f"{len(self._parameters)}, one per parameter"
            )
        for parameter, gradient in zip(self._parameters, gradients, strict=True):
            if gradient is not None and not (
                isinstance(gradient, Tensor) and gradient.shape == parameter.shape
            ):
                wanted = f"a tensor of the shape {parameter.shape} for '{getattr(parameter, 'name', '')}'"
                raise bad_argument(self._op, "gradients", getattr(gradient, "shape", gradient), wanted)

    def apply(self, gradients: Any, rate: Tensor) -> None:
        self.check(gradients)
        with no_grad(), _scopes.precision(_core.Policy()):
            _run_compiled(self._update, (gradients, rate), {})

    def _update(self, gradients: Sequence[Tensor | None], rate: Tensor) -> None:
        for i, (parameter, gradient) in enumerate(zip(self._parameters, gradients, strict=True)):
            if gradient is not None and parameter.requires_grad:
                count = self.update_counts[i].add_(1)
                decay = 0 if i in self._group.undecayed else self._group["weight_decay"]
                values = [x.to(self._dtypes[i]) for x in (parameter, gradient, count, rate)]
                state = [tensors[i] for tensors in self._state.values()]
                parameter.copy_(values[0] - self._step(self._group, decay, *values[:3], state) * values[3])


class _Composed(Optimizer):
    def _compose(self, **starts: float) -> None:
        """Each keyword is a kind of state, and its first value."""
        for kind, start in starts.items():
            bounded(type(self).__name__, kind, start)
        self._build(lambda group: _Updater(type(self).__name__, group, starts, self._decayed_direction))

    def _decayed_direction(
        self,
        group: _Group,
        decay: float,
        weight: Tensor,
        gradient: Tensor,
        count: Tensor,
        state: list[Tensor],
    ) -> Tensor:
        gradient = gradient * (-self._reciprocal_scale if group.get("maximize") else self._reciprocal_scale)
        return self._direction(group, gradient + weight * decay if decay else gradient, count, *state)

    _direction: Callable[..., Tensor]  # Moves the state, and gives what the learning rate multiplies.


def average(state: Tensor, value: Tensor, kept: float) -> Tensor:
    """Moves a running average."""
    return state.copy_(state * kept + value * (1 - kept))


def adadelta(gradient: Tensor, squares: Tensor, deltas: Tensor, rho: float, eps: float) -> Tensor:
    delta = gradient * (deltas + eps).sqrt() / (average(squares, gradient.square(), rho) + eps).sqrt()
    average(deltas, delta.square(), rho)
    return delta


def fractions(op: str, **values: float) -> list[float]:
    for arg, value in values.items():
        if bounded(op, arg, value, 0, 1) == 1:
            raise bad_argument(op, arg, value, "less than 1")
    return list(values.values())


class Adagrad(_Composed):
    """Divides each gradient by the root of its summed squares, which start at `accum`."""

    _prefixes: ClassVar = {"accum": "accum"}

    def __init__(
        self,
        params: Iterable[Any],
        accum: float = 0.1,
        learning_rate: Any = 0.001,
        update_slots: bool = True,
        loss_scale: float = 1.0,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self._adds_up = update_slots
        self._compose(accum=accum)

    def _direction(self, group: _Group, gradient: Tensor, count: Tensor, squares: Tensor) -> Tensor:
        if self._adds_up:
            squares.add_(gradient.square())
        return _core.where(squares == 0, 0, gradient / squares.sqrt())


class Adadelta(_Composed):
    """Scales each gradient by the ratio of the root mean squares of past steps and past gradients."""

    _prefixes: ClassVar = {"squares": "accum", "deltas": "accum_update"}

    def __init__(
        self,
        params: Iterable[Any],
        learning_rate: Any = 1.0,
        rho: float = 0.9,
        epsilon: float = 1e-6,
        loss_scale: float = 1.0,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self._settings = bounded("Adadelta", "rho", rho, 0, 1), bounded("Adadelta", "epsilon", epsilon)
        self._compose(squares=0, deltas=0)

    def _direction(
        self, group: _Group, gradient: Tensor, count: Tensor, squares: Tensor, deltas: Tensor
    ) -> Tensor:
        return adadelta(gradient, squares, deltas, *self._settings)


class AdaMax(_Composed):
    """Adam with a decaying maximum of the gradients in place of their root mean square."""

    _prefixes: ClassVar = {"mean": "moment1", "peak": "moment2"}

    def __init__(
        self,
        params: Iterable[Any],
        learning_rate: Any = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        loss_scale: float = 1.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self._settings = *fractions("AdaMax", beta1=beta1, beta2=beta2), bounded("AdaMax", "eps", eps)
        self.beta1_power = Parameter(
            [1.0], requires_grad=False
        )  # Only MindSpore reads it, from a checkpoint.
        self._compose(mean=0, peak=0)

    def _direction(
        self, group: _Group, gradient: Tensor, count: Tensor, mean: Tensor, peak: Tensor
    ) -> Tensor:
        beta1, beta2, eps = self._settings
        peak.copy_((peak * beta2).maximum(gradient.abs()))
        return average(mean, gradient, beta1) / (1 - beta1**count) / (peak + eps)

    def _advance(self) -> None:
        super()._advance()
        self.beta1_power.mul_(self._settings[0])


class Lamb(_Composed):
    """AdamW, with each parameter's step scaled to that parameter's norm, by a factor of at most 10."""

    _prefixes: ClassVar = {"mean": "lamb_m", "variance": "lamb_v"}

    def __init__(
        self,
        params: Iterable[Any],
        learning_rate: Any,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-6,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay)
        self._settings = *fractions("Lamb", beta1=beta1, beta2=beta2), bounded("Lamb", "eps", eps)
        self._compose(mean=0, variance=0)

    def _decayed_direction(
        self,
        group: _Group,
        decay: float,
        weight: Tensor,
        gradient: Tensor,
        count: Tensor,
        state: list[Tensor],
    ) -> Tensor:
        beta1, beta2, eps = self._settings
        mean = average(state[0], gradient, beta1) / (1 - beta1**count)
        variance = average(state[1], gradient.square(), beta2) / (1 - beta2**count)
        step = mean / (variance.sqrt() + eps) + weight * decay
        weight_norm, step_norm = (x.square().sum().sqrt() for x in (weight, step))
        return step * _core.where((weight_norm > 0) & (step_norm > 0), weight_norm / step_norm, 1).minimum(10)
