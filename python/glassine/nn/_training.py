"""Cells that wrap a network to train or evaluate it."""

from collections.abc import Callable
from typing import Any

from .. import _core, ops
from .._autograd import value_and_grad
from .._core import DType, Tensor
from .._errors import bad_argument, bounded, counted
from .._parallel import ParallelMode, get_auto_parallel_context
from .._parameter import Parameter
from ._calling import cast_floats
from ._cell import Cell
from ._optimizer import Optimizer
from ._reducer import DistributedGradReducer, broadcast_from_first_rank


class WithLossCell(Cell):
    """loss_fn(backbone(data), label)."""

    def __init__(self, backbone: Cell, loss_fn: Callable[..., Any]) -> None:
        super().__init__(auto_prefix=False)
        self._backbone = backbone
        self._loss_fn = loss_fn

    def construct(self, data: Any, label: Any) -> Any:
        return self._loss_fn(self._backbone(data), label)

    @property
    def backbone_network(self) -> Cell:
        """The network without the loss."""
        return self._backbone


class WithEvalCell(Cell):
    """Gives the loss, the network's output and the label."""

    def __init__(self, network: Cell, loss_fn: Callable[..., Any], add_cast_fp32: bool = False) -> None:
        super().__init__(auto_prefix=False)
        self._network = network
        self._loss_fn = loss_fn
        self.add_cast_fp32 = add_cast_fp32

    def construct(self, data: Any, label: Any) -> tuple[Any, Any, Any]:
        outputs, label = cast_floats(
            (self._network(data), label), DType.float32 if self.add_cast_fp32 else None
        )
        return self._loss_fn(outputs, label), outputs, label


class TrainOneStepCell(Cell):
    """One compiled step: calls a network that gives a loss, and updates its weights. Returns the loss.

    `sens` multiplies the gradients. With `return_grad`, they are returned too, by name. In the parallel mode
    'data_parallel', they are reduced over all ranks, which must all make the cell.
    """

    _compiles_itself = True

    def __init__(
        self, network: Cell, optimizer: Optimizer, sens: float | None = None, return_grad: bool = False
    ) -> None:
        super().__init__(auto_prefix=False)
        self.network = network.set_grad() if isinstance(network, Cell) else network
        self.optimizer = optimizer
        self.weights = optimizer.parameters
        self.sens = 1.0 if sens is None else bounded(type(self).__name__, "sens", sens)
        self.return_grad = return_grad
        # For subclasses that write their own step.
        self.grad = ops.GradOperation(get_by_list=True, sens_param=True)
        self.hyper_map = ops.HyperMap()
        self.parallel_mode = get_auto_parallel_context("parallel_mode")
        self.reducer_flag = self.parallel_mode == ParallelMode.DATA_PARALLEL
        self.grad_reducer: Callable[[Any], Any] = tuple
        if self.reducer_flag:
            self.grad_reducer = DistributedGradReducer(self.weights)
            if get_auto_parallel_context("parameter_broadcast"):
                broadcast_from_first_rank([*self.weights, *getattr(network, "get_parameters", tuple)()])

    def update_parameters_name(self, prefix: str = "", recurse: bool = True) -> None:
        super().update_parameters_name(prefix, recurse)
        if recurse:
            self.optimizer.update_parameters_name(f"{prefix}optimizer.")

    def _differentiate(self, inputs: tuple[Any, ...], scale: Any) -> tuple[Any, Any]:
        def scaled() -> tuple[Tensor, Any]:
            loss = self.network(*inputs)
            return ops.addn([(part * scale).sum() for part in _core.collect_tensors(loss)]), loss

        (_, loss), grads = value_and_grad(scaled, None, self.weights, has_aux=True)()
        return loss, self.grad_reducer(grads)

    def _step(self, *inputs: Any) -> Any:
        loss, grads = self._differentiate(inputs, self.sens)
        self.optimizer(grads)
        return (
            (
                loss,
                {getattr(weight, "name", ""): grad for weight, grad in zip(self.weights, grads, strict=True)},
            )
            if self.return_grad
            else loss
        )

    def construct(self, *inputs: Any) -> Any:
        if not self.reducer_flag and get_auto_parallel_context("parallel_mode") != self.parallel_mode:
            raise RuntimeError(
                f"{type(self).__name__} was made before the mode 'data_parallel' was set, so each rank would "
                "train alone; call set_auto_parallel_context before you make it or its Model"
            )
        return self._own_compiler().run(self._step, inputs, {})


def _adjust_scale(scale: Tensor, counter: Tensor, is_finite: Any, factor: float, window: int) -> None:
    """Dynamic loss scaling's rule, with no graph break."""
    is_finite = Tensor(is_finite, DType.bool_).reshape(())
    is_due = counter >= window - 1
    grown = scale * factor
    ops.assign(
        scale,
        _core.where(
            is_finite, _core.where(is_due & grown.isfinite(), grown, scale), (scale / factor).maximum(1)
        ),
    )
    ops.assign(counter, _core.where(is_finite & ~is_due, counter + 1, 0))


class FixedLossScaleUpdateCell(Cell):
    """A loss scale that stays."""

    def __init__(self, loss_scale_value: float) -> None:
        super().__init__()
        self.loss_scale_value = bounded(type(self).__name__, "loss_scale_value", loss_scale_value, 1)

    def get_loss_scale(self) -> float:
        """The scale to start with."""
        return self.loss_scale_value

    def construct(self, loss_scale: Tensor, overflow: Tensor) -> Tensor:
        return overflow


class DynamicLossScaleUpdateCell(FixedLossScaleUpdateCell):
    """Shrinks the scale by `scale_factor` at an overflow, and grows it after `scale_window` good steps."""

    def __init__(self, loss_scale_value: float, scale_factor: float, scale_window: int) -> None:
        super().__init__(loss_scale_value)
        self.scale_factor = bounded(type(self).__name__, "scale_factor", scale_factor, 1)
        self.scale_window = counted(type(self).__name__, "scale_window", scale_window)
        self.steps_since_change = Parameter(Tensor(0, DType.int32))

    def construct(self, loss_scale: Tensor, overflow: Tensor) -> Tensor:
        _adjust_scale(loss_scale, self.steps_since_change, ~overflow, self.scale_factor, self.scale_window)
        return overflow


class TrainOneStepWithLossScaleCell(TrainOneStepCell):
    """A step with a scaled loss, which skips the update if a gradient overflows.

    `scale_sense` is a tensor or an update cell. Returns the loss, whether it overflowed, and the scale it
    used.
    """

    _MOST_OVERFLOWS = 1000

    def __init__(self, network: Cell, optimizer: Optimizer, scale_sense: Any) -> None:
        super().__init__(network, optimizer)
        if not (isinstance(scale_sense, Cell) or (isinstance(scale_sense, Tensor) and scale_sense.size == 1)):
            raise bad_argument(
                type(self).__name__,
                "scale_sense",
                scale_sense,
                "an update cell, or a tensor of one element",
                TypeError,
            )
        self.loss_scaling_manager = scale_sense if isinstance(scale_sense, Cell) else None
        scale = getattr(scale_sense, "get_loss_scale", lambda: scale_sense)()
        self.scale_sense = Parameter(Tensor(scale, DType.float32).reshape(()), requires_grad=False)
        self._overflows = 0

    def set_sense_scale(self, sens: Tensor) -> None:
        """Changes the scale."""
        self.scale_sense.set_data(sens.reshape(()))

    def start_overflow_check(self, pre_cond: Any, compute_input: Any) -> tuple[bool, Any]:
        """For subclasses: a status for `get_overflow_status`, and `compute_input`. No flag needs clearing."""
        return False, compute_input

    def get_overflow_status(self, status: Any, compute_output: Any) -> Tensor:
        """Whether any of the gradients is not finite, on any rank."""
        overflow = ~_core.all_finite(_core.collect_tensors(compute_output))
        return ops.AllReduce("max")(overflow) if self.reducer_flag else overflow

    def process_loss_scale(self, overflow: Tensor) -> Tensor:
        """Lets the update cell adjust the scale, and returns whether to skip the step."""
        if self.loss_scaling_manager is not None:
            overflow = self.loss_scaling_manager(self.scale_sense, overflow)
        return overflow

    def _step(self, *inputs: Any) -> Any:
        scale = self.scale_sense.clone()
        loss, grads = self._differentiate(inputs, scale)
        grads = [grad / scale for grad in grads]
        overflow = self.process_loss_scale(self.get_overflow_status(False, grads))
        self._overflows = self._overflows + 1 if overflow else 0
        if self._overflows > self._MOST_OVERFLOWS:
            raise RuntimeError(
                f"the gradients have overflowed in {self._overflows} steps in a row; "
                "find the cause with glassine.debug.stop_at_nan"
            )
        if not self._overflows:
            self.optimizer(grads)
        return loss, overflow, scale
