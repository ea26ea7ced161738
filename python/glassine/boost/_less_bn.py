"""Removing batch normalisations from a network."""

import contextlib
import functools
import threading
from collections.abc import Iterator
from typing import Any

from .. import _core, amp, mint, nn
from .._autograd import enable_grad, no_grad
from .._core import Tensor
from .._errors import instance
from .._parameter import Parameter
from ..nn import _calling
from ._branches import Node, spare_norms
from ._group_scale import GroupLossScaleManager
from ._head import normalize_heads

_STOCK = (nn.BatchNorm2d.construct, mint.nn.BatchNorm2d.construct)
# Another thread must wait for a search to end, or it would call the network with its marks in place.
_search_lock = threading.RLock()
_searches: list[set[nn.Cell]] = []


def _unchanged(*args: Any, **kwargs: Any) -> Any:
    return [*args, *kwargs.values()][0]


def _marked(mark: Tensor, *args: Any, **kwargs: Any) -> Any:
    x = _unchanged(*args, **kwargs)
    with amp.autocast(enabled=False):  # A cast would come between the mark and the product.
        return (x * mark).to(x.dtype)


def _new_mark() -> Tensor:
    return _core.ones(()).requires_grad_()


def _is_removed(cell: nn.Cell) -> bool:
    return vars(cell).get("construct") is _unchanged


def _is_removable(cell: nn.Cell) -> bool:
    """A subclass may do more than to normalise."""
    is_stock = type(cell).construct in _STOCK and not getattr(cell, "_is_per_instance", False)
    return is_stock and not _is_removed(cell)


@contextlib.contextmanager
def _leaving_no_trace(network: nn.Cell) -> Iterator[None]:
    """Puts back the cells' attributes, and the tensors that they change."""
    attributes = [(cell, dict(vars(cell))) for _, cell in network.cells_and_names()]
    state = [*network.untrainable_params(), *network.buffers()]
    values = [(tensor, _core.count_writes([tensor]), tensor.detach().clone()) for tensor in state]
    try:
        yield
    finally:
        for cell, before in attributes:
            for name in vars(cell).keys() - before.keys():
                del vars(cell)[name]
            vars(cell).update(before)
        with no_grad():
            for tensor, writes, value in values:
                if _core.count_writes([tensor]) != writes:
                    tensor.copy_(value)


def _find_spare(network: nn.Cell, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[nn.Cell]:
    """Calls the network with each normalisation replaced by a mark that shows in the results' history."""
    cells = [cell for _, cell in network.cells_and_names()]
    norms = [cell for cell in cells if _is_removable(cell)]
    if len(norms) < 2:
        return []
    input_mark, marks = _new_mark(), [_new_mark() for _ in norms]
    with _leaving_no_trace(network), enable_grad():
        for cell in cells:  # These would hide ops in one node of the history.
            hooks = {kind: own for kind, own in cell._hooks.items() if kind.startswith("forward")}
            vars(cell).update(_hooks=hooks, _is_recomputed=False)
        for norm, mark in zip(norms, marks, strict=True):
            vars(norm)["construct"] = functools.partial(_marked, mark)
        inputs = [
            _marked(input_mark, x.detach()) if x.dtype.is_floating_point else x
            for x in _core.collect_tensors((args, kwargs))
        ]
        call = functools.partial(_calling._construct, network, *_core.with_tensors((args, kwargs), inputs))
        results = _core.call_and_rewind_generator(call)
        (source, *leaves), nodes = _core.history_of([input_mark, *marks, *_core.collect_tensors(results)])
    by_mark = {leaf: norm for leaf, norm in zip(leaves, norms, strict=False) if leaf is not None}
    history = {number: Node(*node) for number, node in nodes.items()}
    return [by_mark[mark] for mark in spare_norms(history, {source or 0}, by_mark.keys())]


def _remove(norm: Any) -> None:
    """Its parameters keep their places in checkpoints, with values that change nothing outside training."""
    neutral = dict.fromkeys(("gamma", "weight"), 1.0)
    neutral |= dict.fromkeys(("moving_variance", "running_var"), 1 - norm.eps)
    for name, parameter in norm._attributes(Parameter).items():
        parameter.requires_grad = False
        parameter.set_data(neutral.get(name, 0))
    norm.construct = _unchanged


def _own_hooks(cell: nn.Cell) -> list[int]:
    return [key for key, (hook, _) in cell._hooks.get("forward_pre", {}).items() if hook is _on_first_call]


def _on_first_call(network: nn.Cell, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    with _search_lock:
        cells = [cell for _, cell in network.cells_and_names()]
        if not _own_hooks(network) or any(network in searched for searched in _searches):
            return
        if _core.is_sketching():  # Nothing runs there, and the cells' attributes are put back afterwards.
            raise RuntimeError(
                "LessBN changes the network at its first call; call it once before you export it"
            )
        _searches.append(set(cells))  # This search covers that of any LessBN further in.
        try:
            spare = _find_spare(network, args, kwargs)
        finally:
            _searches.pop()
        for norm in spare:
            _remove(norm)
        for cell in cells:
            for key in _own_hooks(cell):
                del cell._hooks["forward_pre"][key]


def has_less_bn(network: nn.Cell) -> bool:
    return any("_has_less_bn" in vars(cell) for _, cell in network.cells_and_names())


class LessBN(nn.Cell):
    """Changes `network` in place to do without some batch normalisations, and calls it.

    In each residual, inverted residual or dense block, the main branch keeps its last one, and one that
    follows a depthwise convolution. The blocks are found from the data flow of the network's next call.
    `fn_flag` also replaces the last `Dense` child of each cell with a `CommonHeadLastFN`, so make the
    optimizer afterwards.
    """

    def __init__(self, network: nn.Cell, fn_flag: bool = False) -> None:
        super().__init__(auto_prefix=False)
        instance("LessBN", "network", network, nn.Cell)
        self.network: nn.Cell = network.network if isinstance(network, LessBN) else network
        self.training = network.training
        self._replacements = normalize_heads(network) if instance("LessBN", "fn_flag", fn_flag, bool) else {}
        for _, cell in network.cells_and_names():
            if isinstance(cell, GroupLossScaleManager):
                cell._follow(self._replacements)
        if "_has_less_bn" not in vars(self.network):
            vars(self.network)["_has_less_bn"] = True
            self.network.register_forward_pre_hook(_on_first_call, with_kwargs=True)

    @property
    def removed(self) -> list[str]:
        """The paths of the batch normalisations that have gone. It is empty before the first call."""
        return [path for path, cell in self.network.cells_and_names() if _is_removed(cell)]

    def construct(self, *inputs: Any, **kwargs: Any) -> Any:
        return self.network(*inputs, **kwargs)
