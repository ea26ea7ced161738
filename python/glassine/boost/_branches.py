"""Finding, in the history of a network's results, the batch normalisations that LessBN removes.

A block begins where the data forks, and ends at the add or concat that joins it again. A branch is what all
paths to one input of the join pass through, so a side path within it, as in squeeze-and-excitation, is no
part of it.
"""

from collections.abc import Iterator, Mapping, Set
from typing import Any, NamedTuple

_ROOT = -1  # Lies before every input.


class Node(NamedTuple):
    op: str
    inputs: list[tuple[int | None, Any]]  # Each one's node, if it has a history, and its shape.


class _Flow:
    """The nodes that depend on the network's inputs or on a convolution. The rest only prepare weights."""

    def __init__(self, nodes: Mapping[int, Node], inputs: Set[int], norms: Set[int]) -> None:
        self.nodes = nodes
        self.sources: dict[int, list[int]] = {}
        self.dominators: dict[int, int] = {}
        self.norms: dict[int, int] = {}  # The mark of each node that stands for a normalisation.
        for number in sorted(nodes):  # A node's number is higher than those of its inputs.
            given = [source for source, _ in nodes[number].inputs if source is not None]
            sources = [source for source in given if source in self.sources]
            if given and given[-1] in norms:
                self.norms[number] = given[-1]
            if sources or number in inputs or self.convolves(number):
                self.sources[number] = sources
                self.dominators[number] = self._common_dominator(set(sources) or {_ROOT})

    def _common_dominator(self, numbers: set[int]) -> int:
        while len(numbers) > 1:
            latest = max(numbers)
            numbers = numbers - {latest} | {self.dominators[latest]}
        return numbers.pop()

    def convolves(self, number: int) -> bool:
        return self.nodes[number].op.startswith("convolution")

    def is_depthwise(self, number: int) -> bool:
        (_, image), (_, weight), *_ = self.nodes[number].inputs  # The image has its channels last.
        return bool(weight[1] == 1 < image[-1])

    def branch(self, end: int, fork: int) -> list[int]:
        """Its convolutions and normalisations, in the order of the data."""
        layers = []
        while end != fork:
            if end in self.norms or self.convolves(end):
                layers.append(end)
            end = self.dominators[end]
        return layers[::-1]


def _spare_on(flow: _Flow, branch: list[int]) -> Iterator[int]:
    norms = [number for number in branch if number in flow.norms]
    for before, number in zip([None, *branch], branch, strict=False):
        follows_depthwise = before is not None and flow.convolves(before) and flow.is_depthwise(before)
        if number in norms[:-1] and not follows_depthwise:
            yield number


def spare_norms(nodes: Mapping[int, Node], inputs: Set[int], norms: Set[int]) -> set[int]:
    """`inputs` and `norms` are leaves that mark the network's inputs and the results of its normalisations.

    Returns those of `norms` that every use can do without.
    """
    flow = _Flow(nodes, inputs, norms)
    spare: set[int] = set()
    for join, ends in flow.sources.items():
        fork = flow.dominators[join]
        if nodes[join].op not in ("add", "concat") or len(ends) < 2 or fork == _ROOT:
            continue
        branches = [flow.branch(end, fork) for end in ends]
        depths = [sum(map(flow.convolves, branch)) for branch in branches]
        is_residual = nodes[join].op == "add"
        if min(depths) > is_residual:  # A residual block's shortcut may be a projection.
            continue
        for branch, depth in zip(branches, depths, strict=True):
            # A dense layer begins with a normalisation, unlike the bottom of a U-Net.
            if depth in (2, 3) and (is_residual or branch[0] in flow.norms):
                spare.update(_spare_on(flow, branch))
    needed = {mark for number, mark in flow.norms.items() if number not in spare}
    return {flow.norms[number] for number in spare} - needed
