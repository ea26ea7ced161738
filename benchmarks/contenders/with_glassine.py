import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import glassine as gs
from contenders import GPT2, NEW_TOKENS, PROMPT, THREADS, ChannelsFirst, Stepper, cycling
from glassine import mint
from workloads import WORKLOADS, Weights, Workload

VERSION = gs.__version__


class Functions(ChannelsFirst):
    def __init__(self) -> None:
        self.__dict__.update(vars(mint.nn.functional), cross_entropy=gs.ops.cross_entropy, tanh=mint.tanh)
        self._layers: dict[int, gs.nn.LSTM] = {}

    def lstm(self, x: Any, *weights: Any) -> Any:
        if (layer := self._layers.get(id(weights[0]))) is None:
            layer = self._layers[id(weights[0])] = gs.nn.LSTM(x.shape[-1], weights[1].shape[1])
            for name, weight in zip(("weight_ih", "weight_hh", "bias_ih", "bias_hh"), weights, strict=True):
                setattr(layer, f"{name}_l0", weight)
        return layer(x)[0]

    def derivatives(self, u: Callable[[Any], Any], x: Any) -> Any:
        """The values, their gradients, and the gradients of the gradients' first column."""

        def first_slope(x: Any) -> Any:
            value, slopes = gs.value_and_grad(u)(x)
            return slopes[:, 0], value, slopes

        (_, value, slopes), curvatures = gs.value_and_grad(first_slope, has_aux=True)(x)
        return value, slopes, curvatures


def tensors_of(workload: Workload) -> Weights:
    parameters = {name: gs.Parameter(values, name) for name, values in workload.weights.items()}
    return parameters | {name: gs.Tensor(values) for name, values in workload.statistics.items()}


def step_of(workload: Workload, variant: str = "") -> Callable[[Any, Any], Any]:
    """A step of a new model, not yet compiled."""
    f, w, loss_of = Functions(), tensors_of(workload), workload.loss
    if loss_of is None:
        return gs.no_grad()(lambda x, y: workload.forward(f, w, x))

    def loss_fn(x: Any, y: Any) -> Any:
        return loss_of(f, workload.forward(f, w, x), y)

    optimizer = mint.optim.AdamW([w[name] for name in workload.weights])
    grad_fn = gs.value_and_grad(
        gs.amp.auto_mixed_precision(loss_fn, "auto", gs.bfloat16) if variant == "bf16" else loss_fn,
        None,
        optimizer.parameters,
    )
    reducer = gs.nn.DistributedGradReducer(optimizer.parameters, mean=True) if variant == "ranks" else None

    def step(x: Any, y: Any) -> Any:
        loss, grads = grad_fn(x, y)
        optimizer(grads if reducer is None else reducer(grads))
        return loss

    return step


def stepper(row: str, variant: str) -> Stepper:
    gs.runtime.set_num_threads(THREADS)
    if row == "decode":
        sys.path.insert(0, str(Path(__file__).parents[2] / "examples"))
        import gpt2

        model = gpt2.load(GPT2)
        return lambda: list(model.generate(PROMPT, NEW_TOKENS))
    workload = WORKLOADS[row]()
    step = step_of(workload, variant)
    return cycling(step if variant == "eager" else gs.jit(step), workload.batches, gs.Tensor)
