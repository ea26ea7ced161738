"""Leaving a network's early layers out of some steps."""

import itertools
import random
import warnings
from collections.abc import Sequence
from typing import Any

from .. import nn
from .._core import DType, Tensor
from .._errors import bad_argument, bounded, counted, instance, one_of
from .._parameter import Parameter
from ._accumulation import Gradients
from ._regrouping import _is_grouped, params_of, rebuilt, substituted

_SHARED = ("param_groups", "is_group", "is_group_lr", "dynamic_lr", "learning_rate", "_defaults")
_MOST_STEPS = 10**7  # A schedule is a list, and repeats anyway.


def _schedule(strategy: Any, groups: int) -> list[int]:
    op, arg = "FreezeOpt", "train_strategy"
    if isinstance(strategy, Tensor):
        if strategy.ndim != 1 or strategy.dtype != DType.int32:
            raise bad_argument(op, arg, (strategy.dtype, strategy.shape), "int32, with one axis")
        strategy = strategy.tolist()
    if not isinstance(strategy, tuple | list):
        raise bad_argument(op, arg, strategy, "None, a list or a tensor", TypeError)
    if not strategy or not all(hasattr(i, "__index__") and 0 <= i < groups for i in strategy):
        raise bad_argument(op, arg, strategy, f"one or more numbers of groups, from 0 to {groups - 1}")
    return list(map(int, strategy))


def _only(optimizer: nn.Optimizer, weights: Sequence[Tensor]) -> list[Any]:
    """The optimizer's own groups, less what is not among `weights`."""
    return substituted(
        params_of(optimizer), {other: [] for other in set(optimizer.parameters) - set(weights)}
    )


class FreezeOpt(nn.Optimizer):
    """Updates one of several groups of `opt`'s parameters at each call, and leaves the rest alone.

    `train_strategy` lists the group of each step, and repeats; without it the groups take turns. A group is a
    list of parameters, which keep their settings, or of dicts with 'params'. `opts` has an optimizer for
    each, with state of its own but with the learning rates and the `global_step` of `opt`.
    """

    def __init__(
        self, opt: nn.Optimizer, train_parameter_groups: Any = None, train_strategy: Any = None
    ) -> None:
        nn.Cell.__init__(self, auto_prefix=False)
        op, arg = "FreezeOpt", "train_parameter_groups"
        if isinstance(instance(op, "opt", opt, nn.Optimizer), FreezeOpt):
            raise bad_argument(op, "opt", "FreezeOpt", "the optimizer that it was made from", TypeError)
        if train_strategy is not None and train_parameter_groups is None:
            raise bad_argument(op, arg, None, "the groups that train_strategy chooses among")
        groups = [opt.parameters] if train_parameter_groups is None else train_parameter_groups
        if not isinstance(groups, tuple | list) or not all(isinstance(g, tuple | list) for g in groups):
            raise bad_argument(op, arg, groups, "a list of lists of parameters", TypeError)
        if not groups:
            raise bad_argument(op, arg, groups, "at least one group")
        self._schedule = _schedule(
            list(range(len(groups))) if train_strategy is None else train_strategy, len(groups)
        )
        self.train_strategy = None if train_strategy is None else Tensor(self._schedule, DType.int32)
        vars(self).update({name: vars(opt)[name] for name in _SHARED})
        self.parameters, self._rates, self.global_step = opt.parameters, opt._rates, opt.global_step
        self.freeze_step = Parameter(Tensor(0, DType.int32), "freeze_step")
        self.opts = nn.CellList(auto_prefix=False)
        self._positions: list[list[int]] = []
        self._add_groups(opt, groups)

    def _add_groups(self, opt: nn.Optimizer, groups: Sequence[Sequence[Any]]) -> None:
        op, arg = "FreezeOpt", "train_parameter_groups"
        positions = {weight: i for i, weight in enumerate(opt.parameters)}
        shared = set(opt.get_parameters())
        # Equal groups have one optimizer, or else each would see only a part of their history.
        made = {frozenset(positions): opt}
        for number, group in enumerate(groups):
            has_settings = _is_grouped(op, arg, list(group))
            weights = [w for own in group for w in own.get("params", ())] if has_settings else group
            if stranger := [getattr(w, "name", w) for w in weights if w not in positions]:
                raise bad_argument(op, arg, stranger, "parameters of the optimizer")
            if has_settings:
                own = rebuilt(opt, list(group))
            else:
                own = made.get(frozenset(weights)) or rebuilt(opt, _only(opt, weights))
                made[frozenset(weights)] = own
            for state in set(own.get_parameters()) - shared:
                state.name = f"boost_{number}.{state.name}"
                shared.add(state)
            self.opts.append(own)
            self._positions.append([positions[weight] for weight in own.parameters])

    def update_parameters_name(self, prefix: str = "", recurse: bool = True) -> None:
        super().update_parameters_name(prefix, recurse)
        for own in self.opts:
            own.update_parameters_name(prefix)

    def _group(self) -> int:
        # No pending op writes the count, so reading it is no graph break.
        return self._schedule[int(self.freeze_step) % len(self._schedule)]

    @property
    def scheduled_parameters(self) -> tuple[Any, ...]:
        """Those that the next call updates, and so the only ones that it needs gradients for."""
        return tuple(self.parameters[i] for i in sorted(self._positions[self._group()]))

    def construct(self, gradients: Gradients) -> Any:
        group = self._group()
        positions = self._positions[group]
        if not isinstance(gradients, tuple | list) or len(gradients) not in (
            len(self.parameters),
            len(positions),
        ):
            wanted = f"{len(self.parameters)}, one per parameter, or {len(positions)}, one per scheduled one"
            raise bad_argument("FreezeOpt", "gradients", gradients, wanted)
        is_whole = len(gradients) == len(self.parameters)
        by_position = dict(
            enumerate(gradients) if is_whole else zip(sorted(positions), gradients, strict=True)
        )
        result = self.opts[group]([by_position[i] for i in positions])
        self.freeze_step.add_(1)
        return result


class GradientFreeze:
    """Cuts a network into `param_groups` ever shorter tails, and schedules which one each step trains.

    `freeze_p` is the share of steps that train the whole network. `freeze_type` 0 runs those first and then
    each tail in turn; 1 spreads the tails among them, and draws the longer ones more often.
    """

    def __init__(self, param_groups: int, freeze_type: int, freeze_p: float, total_steps: int) -> None:
        op = "GradientFreeze"
        self._param_groups = counted(op, "param_groups", param_groups, 0) or 1
        self._settings = _checked(op, "freeze_type", freeze_type, freeze_p, total_steps)

    def split_parameters_groups(self, net: nn.Cell, freeze_para_groups_number: int) -> list[list[Parameter]]:
        """Of G groups, number i has every block of parameters from i * (blocks // G) on.

        A block ends once it has three parameters, but keeps the next ones with `bn` or `bias` in their names.
        """
        op = "split_parameters_groups"
        weights = instance(op, "net", net, nn.Cell).trainable_params()
        return _tails(_blocks(weights), counted(op, "freeze_para_groups_number", freeze_para_groups_number))

    def generate_freeze_index_sequence(
        self, parameter_groups_number: int, freeze_strategy: int, freeze_p: float, total_steps: int
    ) -> list[int]:
        """The group of each step, for 1% more than `total_steps`. It is the same in every process."""
        op = "generate_freeze_index_sequence"
        kind, share, steps = _checked(op, "freeze_strategy", freeze_strategy, freeze_p, total_steps)
        count, length = counted(op, "parameter_groups_number", parameter_groups_number, 0), int(1.01 * steps)
        if count <= 1 or share == 1:
            return [0] * length
        tails = range(1, count)
        if kind == 0:
            cycle = [0] * int(min(share * (count - 1) // (1 - share), _MOST_STEPS)) + list(tails)
            return cycle * -(-length // len(cycle))
        # Neither the run's seed nor its rank may matter: a resumed run and its peers must agree.
        draws = random.Random(0)
        odds = list(itertools.accumulate(count - tail for tail in tails))
        schedule, frozen = [0], 0
        while len(schedule) < length:
            freezes = frozen / len(schedule) < 1 - share
            schedule += draws.choices(tails, cum_weights=odds) if freezes else [0]
            frozen += freezes
        return schedule

    def freeze_generate(self, network: nn.Cell, optimizer: nn.Optimizer) -> tuple[nn.Cell, FreezeOpt]:
        """The network, and a `FreezeOpt`. Parameters that the network does not own are never frozen."""
        op, count = "freeze_generate", self._param_groups
        trained = instance(op, "optimizer", optimizer, nn.Optimizer).parameters
        held = set(trained)
        blocks = _blocks(
            [w for w in instance(op, "network", network, nn.Cell).trainable_params() if w in held]
        )
        if len(blocks) < count > 1:
            warnings.warn(
                f"{op}: nothing will be frozen, since the network has only {len(blocks)} blocks of "
                f"parameters; set 'param_groups', now {count}, to that or less.",
                stacklevel=2,
            )
        tails = _tails(blocks, count)
        frozen = [set(tails[0]) - set(tail) for tail in tails]
        groups = [[weight for weight in trained if weight not in left_out] for left_out in frozen]
        return network, FreezeOpt(
            optimizer, groups, self.generate_freeze_index_sequence(count, *self._settings)
        )


def _checked(op: str, kind_arg: str, kind: Any, share: Any, steps: Any) -> tuple[int, float, int]:
    if counted(op, "total_steps", steps) > _MOST_STEPS:
        raise bad_argument(op, "total_steps", steps, f"at most {_MOST_STEPS}; a shorter schedule repeats")
    return one_of(op, kind_arg, kind, 0, 1), bounded(op, "freeze_p", share, 0, 1), int(steps)


def _blocks(weights: Sequence[Parameter]) -> list[list[Parameter]]:
    blocks: list[list[Parameter]] = []
    for weight in weights:
        if not blocks or (len(blocks[-1]) >= 3 and "bn" not in weight.name and "bias" not in weight.name):
            blocks.append([])
        blocks[-1].append(weight)
    return blocks


def _tails(blocks: list[list[Parameter]], count: int) -> list[list[Parameter]]:
    stride = len(blocks) // count
    return [[weight for block in blocks[i * stride :] for weight in block] for i in range(count)]
