from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from contenders import Stepper, cycling
from mlp import jax_adamw
from workloads import WORKLOADS, Weights

VERSION = jax.__version__


class Functions:
    """Images have their channels last, and a weight its outputs, as in JAX's own programs."""

    relu, tanh = staticmethod(jax.nn.relu), staticmethod(jnp.tanh)

    def images(self, x: Any) -> Any:
        return x.transpose(0, 2, 3, 1)

    def features(self, x: Any) -> Any:
        return x.transpose(0, 3, 1, 2).reshape(len(x), -1)

    def image_means(self, x: Any) -> Any:
        return x.mean((1, 2))

    def conv2d(self, x: Any, weight: Any, bias: Any, stride: int = 1, padding: int = 0) -> Any:
        axes = "NHWC", "HWIO", "NHWC"
        x = jax.lax.conv_general_dilated(x, weight, [stride] * 2, [(padding, padding)] * 2, None, None, axes)
        return x if bias is None else x + bias

    def batch_norm(self, x: Any, mean: Any, variance: Any, weight: Any, bias: Any, training: bool) -> Any:
        if training:
            return jax.nn.standardize(x, (0, 1, 2)) * weight + bias
        return (x - mean) * (jax.lax.rsqrt(variance + 1e-5) * weight) + bias

    def max_pool2d(self, x: Any, size: int, stride: int = 2, padding: int = 0) -> Any:
        edges = [(0, 0), (padding, padding), (padding, padding), (0, 0)]
        return jax.lax.reduce_window(
            x, -jnp.inf, jax.lax.max, (1, size, size, 1), (1, stride, stride, 1), edges
        )

    def embedding(self, indices: Any, table: Any) -> Any:
        return table[indices]

    def linear(self, x: Any, weight: Any, bias: Any) -> Any:
        return x @ weight + bias

    def layer_norm(self, x: Any, shape: Any, weight: Any, bias: Any) -> Any:
        return jax.nn.standardize(x) * weight + bias

    def gelu(self, x: Any, approximate: str) -> Any:
        return jax.nn.gelu(x, approximate == "tanh")

    def scaled_dot_product_attention(self, *heads: Any, is_causal: bool) -> Any:
        return jax.nn.dot_product_attention(*(x.swapaxes(1, 2) for x in heads), is_causal=is_causal).swapaxes(
            1, 2
        )

    def cross_entropy(self, logits: Any, labels: Any) -> Any:
        return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], 1).mean()

    def lstm(self, x: Any, from_input: Any, from_hidden: Any, input_bias: Any, hidden_bias: Any) -> Any:
        def step(state: Any, projected: Any) -> Any:
            enter, forget, candidate, leave = jnp.split(projected + state[0] @ from_hidden, 4, 1)
            cell = jax.nn.sigmoid(forget) * state[1] + jax.nn.sigmoid(enter) * jnp.tanh(candidate)
            hidden = jax.nn.sigmoid(leave) * jnp.tanh(cell)
            return (hidden, cell), hidden

        zeros = jnp.zeros((x.shape[1], len(from_hidden)))
        return jax.lax.scan(step, (zeros, zeros), x @ from_input + (input_bias + hidden_bias))[1]

    def derivatives(self, u: Callable[[Any], Any], x: Any) -> Any:
        def first_slope(x: Any) -> Any:
            value, pull_back = jax.vjp(u, x)
            (slopes,) = pull_back(jnp.ones_like(value))
            return slopes[:, 0].sum(), (value, slopes)

        curvatures, (value, slopes) = jax.grad(first_slope, has_aux=True)(x)
        return value, slopes, curvatures


def outputs_last(name: str, values: Any) -> Any:
    if name in ("tokens", "positions"):
        return values
    return np.ascontiguousarray(values.transpose(2, 3, 1, 0) if values.ndim == 4 else values.T)


def stepper(row: str, variant: str) -> Stepper:
    workload, f = WORKLOADS[row](), Functions()
    weights = [outputs_last(name, values) for name, values in workload.weights.items()]

    def forward(weights: list[Any], x: Any) -> Any:
        w: Weights = dict(zip(workload.weights, weights, strict=True))
        return workload.forward(f, w | workload.statistics, x)

    if (loss_of := workload.loss) is None:
        compiled, arrays = jax.jit(forward), list(map(jnp.array, weights))
        return cycling(lambda x, y: compiled(arrays, x), workload.batches, jnp.array)
    step = jax_adamw(lambda weights, x, y: loss_of(f, forward(weights, x), y), weights)
    return cycling(step, workload.batches, jnp.array)
