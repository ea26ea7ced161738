"""The training steps that accumulate, freeze, and scale by groups."""

from collections.abc import Sequence
from typing import Any

from .. import _core, nn, ops
from .._autograd import no_grad, value_and_grad
from .._core import Tensor
from .._errors import bad_argument, instance
from ._accumulation import GradientAccumulation, Gradients
from ._adasum import AdaSum, adasum_between_servers
from ._auto import AutoBoost
from ._freezing import FreezeOpt
from ._group_scale import GroupLossScaleManager


class BoostTrainOneStepCell(nn.TrainOneStepCell):
    """A `TrainOneStepCell` that accumulates gradients if `auto_boost` says so; by default, `AutoBoost()`.

    With a `FreezeOpt`, it differentiates only by the parameters that are scheduled.
    """

    _group_numbers: Sequence[int] = ()  # Of each weight, under a `GroupLossScaleManager`.

    def __init__(
        self,
        network: nn.Cell,
        optimizer: nn.Optimizer,
        sens: Any = None,
        *,
        auto_boost: AutoBoost | None = None,
    ) -> None:
        op = type(self).__name__
        super().__init__(network, instance(op, "optimizer", optimizer, nn.Optimizer), sens)
        self.auto_boost = (
            AutoBoost() if auto_boost is None else instance(op, "auto_boost", auto_boost, AutoBoost)
        )
        if self.auto_boost._needs_group_scales and not self._group_numbers:
            raise TypeError(
                f"{op}: the switch 'loss_scale_group' is on, so the loss scale must come from a "
                "GroupLossScaleManager; give one, or turn the switch off"
            )
        self.freeze = isinstance(optimizer, FreezeOpt)
        is_on = self.auto_boost.boost_config["grad_accumulation"]
        self.max_accumulation_step = self.auto_boost.grad_accumulation_step if is_on else 1
        self.use_grad_accumulation = self.max_accumulation_step > 1
        if self.use_grad_accumulation:
            self.grad_accumulation = GradientAccumulation(self.max_accumulation_step, optimizer)
        self.adasum: AdaSum | None = None
        wants_adasum = self.reducer_flag and self.auto_boost.boost_config["adasum"]
        if wants_adasum and (cells := adasum_between_servers(self.auto_boost.device_number, self.weights)):
            self.adasum, self.grad_reducer = cells
        self.enable_adasum = self.adasum is not None

    def _trained(self) -> list[Tensor]:
        """The weights that this step differentiates by."""
        weights = (
            self.optimizer.scheduled_parameters if isinstance(self.optimizer, FreezeOpt) else self.weights
        )
        return [weight for weight in weights if weight.requires_grad] or list(weights)

    def _gradients(self, inputs: tuple[Any, ...], scale: Any) -> tuple[Any, Gradients]:
        """The backward pass ends at the earliest of the trained weights. The others' gradients are None."""
        trained = self._trained()

        def objective() -> tuple[Any, Any]:
            loss = self.network(*inputs)
            return sum((part * scale).sum() for part in _core.collect_tensors(loss)), loss

        (_, loss), grads = value_and_grad(objective, None, trained, has_aux=True)()
        return loss, list(map(dict(zip(trained, grads, strict=True)).get, self.weights))

    def _update(self, grads: Gradients) -> None:
        """Every change of the weights, frozen or accumulated, goes through here."""
        if self.adasum is None:
            self.optimizer(grads)
            return
        changing = [weight for weight, grad in zip(self.weights, grads, strict=True) if grad is not None]
        with no_grad():
            before = [weight.clone() for weight in changing]
            self.optimizer(grads)
            self.adasum([old - new for old, new in zip(before, changing, strict=True)], changing, before)

    def _use(self, grads: Gradients) -> None:
        if not self.use_grad_accumulation:
            return self._update(grads)
        # The schedule moves only with an update, so the gradients that are summed have the same gaps.
        self.grad_accumulation._add(
            grads,
            lambda means: self._update([None if g is None else m for g, m in zip(grads, means, strict=True)]),
        )

    def _step(self, *inputs: Any) -> Any:
        loss, grads = self._gradients(inputs, self.sens)
        self._use(self.grad_reducer(grads))
        return loss


class BoostTrainOneStepWithLossScaleCell(BoostTrainOneStepCell, nn.TrainOneStepWithLossScaleCell):
    """The same with a scaled loss. A batch whose gradients overflow is passed over.

    `scale_sense` is a tensor, an update cell or a `GroupLossScaleManager`. Returns the loss, whether it
    overflowed, and the scale that it used; with groups, the first one's.
    """

    def __init__(
        self,
        network: nn.Cell,
        optimizer: nn.Optimizer,
        scale_sense: Any,
        *,
        auto_boost: AutoBoost | None = None,
    ) -> None:
        manager = scale_sense if isinstance(scale_sense, GroupLossScaleManager) else None
        if manager:
            weights = instance(type(self).__name__, "optimizer", optimizer, nn.Optimizer).parameters
            self._group_numbers = manager._group_numbers(weights)
        # With groups, the network's last mark scales the loss.
        super().__init__(network, optimizer, Tensor(1.0) if manager else scale_sense, auto_boost=auto_boost)
        self.loss_scaling_manager = manager or self.loss_scaling_manager

    def set_sense_scale(self, sens: Tensor) -> None:
        """Changes the scale, or that of every group."""
        manager = self.loss_scaling_manager
        if not isinstance(manager, GroupLossScaleManager):
            return super().set_sense_scale(sens)
        for scale in manager.dynamic_loss_scale[1:-1]:
            scale.set_data(sens.reshape(()))

    def _unscaled_gradients(self, inputs: tuple[Any, ...]) -> tuple[Any, Gradients, Tensor, Tensor]:
        scale = self.scale_sense.clone()
        loss, scaled = self._gradients(inputs, scale)
        grads = self.grad_reducer([None if grad is None else grad / scale for grad in scaled])
        return loss, grads, self.process_loss_scale(self.get_overflow_status(False, grads)), scale

    def _unscaled_by_group(
        self, inputs: tuple[Any, ...], manager: GroupLossScaleManager
    ) -> tuple[Any, Gradients, Tensor, Tensor]:
        numbers, trained = self._group_numbers, set(self._trained())
        groups = {number for number, weight in zip(numbers, self.weights, strict=True) if weight in trained}
        scale = manager.dynamic_loss_scale[1].clone()
        loss, scaled = manager._scaled_gradients(numbers, groups, lambda: self._gradients(inputs, 1.0))
        grads, overflow = manager._unscale(
            numbers, self.grad_reducer(scaled), lambda own: self.get_overflow_status(False, own)
        )
        return loss, grads, overflow, scale

    def _step(self, *inputs: Any) -> Any:
        manager = self.loss_scaling_manager
        loss, grads, overflow, scale = (
            self._unscaled_by_group(inputs, manager)
            if isinstance(manager, GroupLossScaleManager)
            else self._unscaled_gradients(inputs)
        )
        if not overflow:
            self._overflows = 0
            self._use(grads)
        elif self._overflows < self._MOST_OVERFLOWS:
            self._overflows += 1
        else:
            raise RuntimeError(
                f"the gradients have overflowed in more than {self._overflows} steps in a row; "
                "find the cause with glassine.debug.stop_at_nan"
            )
        return loss, overflow, scale


def freeze_cell(
    reducer_flag: bool,
    network: nn.Cell,
    optimizer: FreezeOpt,
    sens: float | None,
    grad: ops.GradOperation,
    use_grad_accumulation: bool,
    mean: bool | None = None,
    degree: int | None = None,
    max_accumulation_step: int = 1,
) -> tuple[BoostTrainOneStepCell, ...]:
    """A training step for each of the optimizer's groups, for a loop that follows a schedule of its own.

    With `reducer_flag`, the ranks' gradients are summed, and with `mean` divided by `degree`.
    """
    op = "freeze_cell"
    if not (
        isinstance(grad, ops.GradOperation) and grad.get_by_list and grad.sens_param and not grad.get_all
    ):
        raise bad_argument(op, "grad", grad, "ops.GradOperation(get_by_list=True, sens_param=True)")
    steps = max_accumulation_step if use_grad_accumulation else 1
    config = {
        "boost": {"mode": "manual", "grad_accumulation": True},
        "common": {"grad_accumulation_step": steps},
    }
    settings = AutoBoost._for_model("O0", config)
    cells = tuple(
        BoostTrainOneStepCell(network, own, sens, auto_boost=settings)
        for own in instance(op, "optimizer", optimizer, FreezeOpt).opts
    )
    for number, cell in enumerate(cells):
        cell.reducer_flag = instance(op, "reducer_flag", reducer_flag, bool)
        cell.grad_reducer = nn.DistributedGradReducer(cell.weights, mean, degree) if reducer_flag else tuple
        for state in cell.grad_accumulation.get_parameters(False) if cell.use_grad_accumulation else ():
            state.name = f"boost_{number}.{state.name}"
    return cells
