"""A loss scale for each group of layers."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from .. import _core, amp, nn, ops
from .._core import DType, Tensor
from .._errors import bad_argument, bounded, counted, instance
from .._parameter import Parameter, ParameterTuple
from ._accumulation import Gradients

_OP = "GroupLossScaleManager"
_SHRINK, _GROW = 2**-0.5, 2**0.001
_LEAST, _MOST = 2.0**-60, 2.0**60  # So that the ratio of two scales is finite in float32.


@dataclass
class _Step:
    """What the borders between the groups have seen in one training step. Groups count from 1."""

    # For each group that is being trained, whether each gradient that left it was finite.
    exits: dict[int, list[Tensor]]
    entered: set[int] = field(default_factory=set)


def _initial_scales(given: Any, count: int | None = None) -> list[float]:
    is_list = isinstance(given, tuple | list)
    if is_list and count not in (None, len(given)):
        raise bad_argument(_OP, "init_loss_scale", given, f"one number, or {count}: one per group")
    values = given if is_list else [given] * (count or 1)
    return [bounded(_OP, "init_loss_scale", value, _LEAST, _MOST) for value in values]


class GroupLossScaleManager(nn.Cell, amp.LossScaleManager):
    """Scales the gradients of each of `loss_scale_groups`, which are lists of parameters, on its own.

    The network calls `manager(x, before, after)` wherever x passes from one group to another. The groups
    count from 1; 0 stands for the data, and one more than the last for the loss. `init_loss_scale` is a
    number, or one per group. A step shrinks the scale of a group that overflows by 2^(1/2), and grows that of
    any other by 2^(1/1000).
    """

    _keeps_names = True

    def __init__(self, init_loss_scale: Any, loss_scale_groups: Sequence[Sequence[Parameter]]) -> None:
        super().__init__()
        _initial_scales(init_loss_scale)
        self.loss_scale = init_loss_scale
        self.loss_scale_groups = loss_scale_groups
        self.loss_scale_number = 0
        self.dynamic_loss_scale = ParameterTuple()  # By group, between the data's 1 and the loss's 1.
        self._is_manual = False
        self._steps: list[_Step] = []  # A list, since setting an attribute would count as a change of model.

    def get_update_cell(self) -> "GroupLossScaleManager":
        return self

    def _make_scales(self, count: int, initial: Any) -> None:
        self.dynamic_loss_scale = ParameterTuple(
            Parameter(Tensor(scale, DType.float32), f"layer_loss_scale_{i}", False)
            for i, scale in enumerate([1, *_initial_scales(initial, count), 1])
        )
        self.loss_scale_number = count

    def set_loss_scale_status(self, loss_scale_number: int, init_loss_scale: Any) -> None:
        """For a step of your own: makes the scales, which every gradient of the network has from now on."""
        self._make_scales(counted(_OP, "loss_scale_number", loss_scale_number), init_loss_scale)
        self._is_manual = True

    def update_loss_scale_status(self, layer: int, update_ratio: Any) -> Tensor:
        """Multiplies the scale of `loss_scale_groups[layer]`, and returns it."""
        if counted(_OP, "layer", layer, 0) >= self.loss_scale_number:
            wanted = f"a position among the {self.loss_scale_number} scales of set_loss_scale_status"
            raise bad_argument(_OP, "layer", layer, wanted)
        scale = self.dynamic_loss_scale[layer + 1]
        with amp.autocast(enabled=False):
            changed = ops.clamp(scale * update_ratio, _LEAST, _MOST)
            ops.assign(scale, changed)
        return changed

    def _group_numbers(self, weights: Sequence[Tensor]) -> list[int]:
        """The group of each weight. It makes the scales, unless they are there."""
        numbers: dict[Tensor, int] = {}
        groups = self.loss_scale_groups
        if not isinstance(groups, tuple | list) or not all(isinstance(g, tuple | list) for g in groups):
            raise bad_argument(_OP, "loss_scale_groups", groups, "a list of lists of parameters", TypeError)
        for number, group in enumerate(groups, 1):
            for weight in group:
                if numbers.setdefault(instance(_OP, "loss_scale_groups", weight, Tensor), number) != number:
                    raise ValueError(f"{_OP}: '{weight.name}' is in two of loss_scale_groups; choose one")
        if missing := [getattr(weight, "name", "") for weight in weights if weight not in numbers]:
            raise ValueError(
                f"{_OP}: '{missing[0]}' and {len(missing) - 1} more of the optimizer's parameters are in "
                "none of loss_scale_groups; add each to the group whose layers use it"
            )
        if self.loss_scale_number != len(groups):
            self._make_scales(len(groups), self.loss_scale)
        return [numbers[weight] for weight in weights]

    def _follow(self, replacements: dict[Tensor, list[Tensor]]) -> None:
        """Keeps the groups up to date when LessBN replaces layers."""
        self.loss_scale_groups = [
            [new for old in group for new in replacements.get(old, [old])]  # type: ignore[misc]
            for group in self.loss_scale_groups
        ]

    @contextlib.contextmanager
    def _in_step(self, trained: set[int]) -> Iterator[_Step]:
        step = _Step({number: [] for number in trained})
        self._steps.append(step)
        try:
            yield step
        finally:
            self._steps.pop()
        if unmarked := trained - step.entered:
            number = max(unmarked)
            raise RuntimeError(
                f"{_OP}: the network never marks the end of group {number}, so its gradients would not be "
                f"scaled; pass the group's result through manager(x, {number}, {number + 1})"
            )

    def _scaled_gradients(
        self, numbers: Sequence[int], trained: set[int], differentiate: Callable[[], tuple[Any, Gradients]]
    ) -> tuple[Any, Gradients]:
        """An overflow on the way out of a group shows as NaN in its first gradient, for all ranks to see."""
        with self._in_step(trained) as step:
            loss, scaled = differentiate()
        grads = list(scaled)
        for i, (number, grad) in enumerate(zip(numbers, scaled, strict=True)):
            if grad is not None and (exits := step.exits.pop(number, None)):
                grads[i] = _core.where(ops.stack(exits).all(), grad, math.nan)
        return loss, grads

    def _unscale(
        self, numbers: Sequence[int], grads: Gradients, has_overflowed: Callable[[list[Tensor]], Tensor]
    ) -> tuple[Gradients, Tensor]:
        """Adjusts the scales of the groups that have gradients. Returns those unscaled, and any overflow."""
        by_group: dict[int, list[Tensor]] = {}
        for number, grad in zip(numbers, grads, strict=True):
            if grad is not None:
                by_group.setdefault(number, []).append(grad)
        overflows = {number: has_overflowed(own) for number, own in by_group.items()}
        scales = {
            number: self.update_loss_scale_status(number - 1, _core.where(overflow, _SHRINK, _GROW))
            for number, overflow in overflows.items()
        }
        unscaled = [None if g is None else g / scales[n] for n, g in zip(numbers, grads, strict=True)]
        return unscaled, ops.stack(list(overflows.values())).any()

    def construct(self, x: Tensor, layer1: int, layer2: int) -> Tensor:
        instance(_OP, "x", x, Tensor)
        last = (self.loss_scale_number or len(self.loss_scale_groups)) + 1
        for arg, number in (("layer1", layer1), ("layer2", layer2)):
            if counted(_OP, arg, number, 0) > last:
                raise bad_argument(
                    _OP, arg, number, f"0 for the data, a group from 1, or {last} for the loss"
                )
        # The loss's gradient must be scaled before it is rounded to 16 bits.
        is_widened = layer2 == last and x.dtype in (DType.float16, DType.bfloat16)
        result = x.to(DType.float32) if is_widened else x
        if not self._steps and not self._is_manual:
            return result
        exits = None
        for step in self._steps[-1:]:
            step.entered.add(layer1)
            exits = step.exits.get(layer2)

        def rescale(_: Any, __: Any, grads: Sequence[Tensor]) -> list[Tensor]:
            grad = grads[0] if grads[0].dtype == DType.float64 else grads[0].to(DType.float32)
            if exits is not None:  # The overflow stops here, or the earlier groups would take the blame too.
                exits.append(_core.all_finite([grad]))
                grad = _core.where(grad.isfinite(), grad, 0)
            return [grad * (self.dynamic_loss_scale[layer1] / self.dynamic_loss_scale[layer2])]

        return _core.with_gradient([x], [result.detach()], rescale, False)[0] if x.requires_grad else result
