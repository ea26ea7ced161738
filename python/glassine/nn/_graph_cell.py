"""A graph file as a cell."""

from collections.abc import Mapping
from typing import Any

from .._core import Tensor
from .._errors import bad_argument
from .._graph_files import Graph
from .._parameter import Parameter, ParameterTuple
from ._cell import Cell


class GraphCell(Cell):
    """Runs what `glassine.load` read, as one fused graph. It returns a tensor, or a tuple of several.

    Its parameters are the file's weights, under their names, and can be trained. Cells of one graph share
    them, except those that `params_init` gives other values by name.
    """

    def __init__(self, graph: Graph, params_init: Mapping[str, Any] | None = None) -> None:
        super().__init__()
        if not isinstance(graph, Graph):
            raise bad_argument("GraphCell", "graph", graph, "what glassine.load returns", TypeError)
        if not isinstance(params_init, Mapping | None):
            raise bad_argument("GraphCell", "params_init", params_init, "tensors by name", TypeError)
        weights = {
            name: Parameter._around(weight.detach(), name, weight.requires_grad)
            for name, weight in graph._native.weights().items()
        }
        for name, value in (params_init or {}).items():
            if name not in weights:
                raise bad_argument("GraphCell", "params_init", name, "the name of one of the graph's weights")
            weights[name] = Parameter(weights[name], name, weights[name].requires_grad).set_data(value)
        self.graph = graph
        self.weights = ParameterTuple(weights.values())

    def construct(self, *inputs: Tensor) -> Any:
        for port, given in zip(self.graph.inputs, inputs, strict=False):
            if not isinstance(given, Tensor):
                raise bad_argument(
                    "GraphCell", port.name, given, "a Tensor; convert it with Tensor(...)", TypeError
                )
        results = self.graph._native.run(inputs, self.weights)
        return results[0] if len(results) == 1 else tuple(results)

    def extend_repr(self) -> str:
        return repr(self.graph)
