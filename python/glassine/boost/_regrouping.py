"""Making an optimizer again, over other groups of parameters."""

import inspect
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from .. import nn
from .._autograd import no_grad
from .._core import Tensor
from .._errors import bad_argument, counted, instance
from .._parameter import Parameter
from ..nn._convolution import _Convolution
from ._head import CommonHeadLastFN

_Params = list[Any]  # What an optimizer takes: parameters, or dicts with 'params'.


def _is_grouped(op: str, arg: str, params: _Params) -> bool:
    if not params:
        raise bad_argument(op, arg, params, "at least one parameter")
    if not any(all(isinstance(item, kind) for item in params) for kind in (dict, Tensor)):
        raise bad_argument(op, arg, params, "a list of parameters, or of dicts with 'params'", TypeError)
    return isinstance(params[0], dict)


def params_of(optimizer: nn.Optimizer) -> _Params:
    if not optimizer.is_group:
        return list(optimizer.parameters)
    shared_rate = optimizer._defaults["lr"]
    groups = [
        {key: value for key, value in group.items() if value is not shared_rate}
        for group in optimizer.param_groups
    ]
    return [*groups, {"order_params": list(optimizer.parameters)}]


def substituted(params: _Params, replacements: dict[Tensor, list[Tensor]]) -> _Params:
    """Puts, in the place and group of each key of `replacements`, the parameters that it maps to."""
    if not isinstance(params[0], dict):
        return [new for old in params for new in replacements.get(old, [old])]
    return [
        group
        | {key: substituted(group[key], replacements) for key in ("params", "order_params") if group.get(key)}
        for group in params
    ]


def _call_again(optimizer: nn.Optimizer, params: _Params) -> nn.Optimizer:
    kind = type(optimizer)
    args, kwargs = optimizer._arguments
    call = inspect.signature(kind.__init__).bind(None, *args, **kwargs)
    given = call.arguments
    name = next((name for name in given if name in ("params", "parameters")), None)
    if name is None:
        raise TypeError(
            f"boost must make {kind.__name__} again over other parameters; "
            "name the constructor's argument for them 'params'"
        )
    # The first call has used up any iterator of learning rates.
    given.update(
        {key: optimizer._defaults["lr"] for key, value in given.items() if isinstance(value, Iterator)}
    )
    given[name] = params
    return kind(*call.args[1:], **call.kwargs)


def _update_counts(optimizer: nn.Optimizer) -> dict[Tensor, Tensor]:
    return {
        weight: counts[i]
        for group, counts in zip(getattr(optimizer, "_groups", ()), optimizer._update_counts, strict=True)
        for i, weight in enumerate(group["params"])
    }


def _own_state(optimizer: nn.Optimizer) -> dict[str, Parameter]:
    others = {*optimizer.parameters, *optimizer._rates, *optimizer._update_counts, optimizer.global_step}
    return {
        vars(state).get("_name_in_optimizer", state.name): state
        for state in optimizer.get_parameters(False)
        if state not in others
    }


def rebuilt(optimizer: nn.Optimizer, params: _Params) -> nn.Optimizer:
    """An optimizer of the same class and settings, with a copy of the state that it has a use for.

    The two share their learning rates and `global_step`, so schedules and schedulers move both.
    """
    twin = _call_again(optimizer, params)
    twin._defaults["lr"] = optimizer._defaults["lr"]
    groups = [group for group in params if "order_params" not in group] if twin.is_group else [{}]
    for group, given in zip(twin.param_groups, groups, strict=True):
        rate = given.get("lr", twin._defaults["lr"])
        if isinstance(rate, Parameter) or callable(rate):
            dict.__setitem__(group, "lr", rate)
    twin._note_rates()
    vars(twin)["global_step"] = optimizer.global_step
    with no_grad():
        for find in (_own_state, _update_counts):
            old: dict[Any, Any] = find(optimizer)
            for key, state in find(twin).items():
                if key in old and old[key].shape == state.shape:
                    state.copy_(old[key])
    return twin


def _is_centralized(weight: Tensor, owner: nn.Cell | None) -> bool:
    return not (
        any(part in getattr(weight, "name", "") for part in ("beta", "gamma", "bias"))
        or (isinstance(owner, _Convolution) and owner.group > 1)
        or isinstance(owner, CommonHeadLastFN)
    )


class OptimizerProcess:
    """Makes an optimizer like `opt` over `origin_params`, which start as its own parameters or groups."""

    def __init__(self, opt: nn.Optimizer) -> None:
        if hasattr(instance("OptimizerProcess", "opt", opt, nn.Optimizer), "train_strategy"):
            wanted = "the optimizer that it was made from; apply LessBN and centralisation before freezing"
            raise bad_argument("OptimizerProcess", "opt", type(opt).__name__, wanted, TypeError)
        self.single_opt = opt
        self.origin_params = params_of(opt)

    @staticmethod
    def build_params_dict(network: nn.Cell) -> dict[int, nn.Cell]:
        """The cell that owns each parameter, by the parameter's `id`."""
        cells = instance("build_params_dict", "network", network, nn.Cell).cells_and_names()
        return {id(weight): cell for _, cell in cells for weight in cell.get_parameters(False)}

    @staticmethod
    def build_gc_params_group(params_dict: dict[int, nn.Cell], parameters: _Params) -> _Params:
        """Splits each group into one with 'grad_centralization', and one of the parameters that are exempt.

        Those are named with `beta`, `gamma` or `bias`, or belong to a grouped convolution or to the
        normalised head.
        """
        groups = []
        for group in parameters:
            if "order_params" in group:
                groups.append(group)
                continue
            chosen = {w: _is_centralized(w, params_dict.get(id(w))) for w in group["params"]}
            for flag, setting in ((True, {"grad_centralization": True}), (False, {})):
                if weights := [weight for weight in chosen if chosen[weight] == flag]:
                    groups.append(group | setting | {"params": weights})
        return groups

    def add_grad_centralization(self, network: nn.Cell) -> None:
        """Marks the groups whose gradients lose their mean over all axes but the first."""
        groups = list(self.origin_params)
        if not _is_grouped("add_grad_centralization", "origin_params", groups):
            # Weight decay spares these only in an optimizer with no groups.
            spared = dict.fromkeys(groups[i] for i in self.single_opt._spared_among(groups))
            groups = [
                {"params": [weight for weight in groups if weight not in spared]},
                {"params": list(spared), "weight_decay": 0.0},
                {"order_params": groups},
            ]
        self.origin_params = self.build_gc_params_group(self.build_params_dict(network), groups)

    def generate_new_optimizer(self) -> nn.Optimizer:
        """It goes on from the state of `opt`, and shares its learning rates and `global_step`."""
        return rebuilt(self.single_opt, list(self.origin_params))


class ParameterProcess:
    """Arranges parameters in groups."""

    def __init__(self) -> None:
        self._fusion = 1

    @staticmethod
    def generate_group_params(parameters: Iterable[Parameter], origin_params: Iterable[Any]) -> _Params:
        """Groups `parameters` as their namesakes are in `origin_params`. The rest form a further group."""
        parameters, origin = list(parameters), list(origin_params)
        if not _is_grouped("generate_group_params", "origin_params", origin):
            return [{"params": parameters}]
        left = {weight.name: weight for weight in parameters}
        groups = [
            {"order_params": parameters}
            if "order_params" in group
            else group | {"params": [left.pop(old.name) for old in group["params"] if old.name in left]}
            for group in origin
        ]
        return [*groups, {"params": list(left.values())}] if left else groups

    def assign_parameter_group(
        self, parameters: Sequence[Parameter], split_point: Sequence[int] | None = None
    ) -> Sequence[Parameter]:
        """Numbers runs of parameters in their `comm_fusion`, and returns them.

        A new run begins at each position in `split_point`, or else in the middle.
        """
        starts = [counted("assign_parameter_group", "split_point", i, 0) for i in split_point or ()]
        for i, weight in enumerate(parameters):
            self._fusion += i in (starts or [len(parameters) // 2])
            vars(weight)["comm_fusion"] = self._fusion
        return parameters
