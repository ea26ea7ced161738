"""MindSpore in graph mode. Most of `mint` has no kernels for a CPU, so the functions are made of `ops`."""

from typing import Any

import mindspore as ms
from mindspore import nn, ops

from contenders import THREADS, Stepper, cycling
from workloads import WORKLOADS, Workload

VERSION = ms.__version__


class Functions:
    def images(self, x: Any) -> Any:
        return x

    def features(self, x: Any) -> Any:
        return x.reshape(x.shape[0], -1)

    def relu(self, x: Any) -> Any:
        return ops.relu(x)

    def conv2d(self, x: Any, weight: Any, bias: Any, padding: int) -> Any:
        return ops.conv2d(x, weight, bias, pad_mode="pad", padding=padding)

    def batch_norm(self, x: Any, mean: Any, variance: Any, weight: Any, bias: Any, training: bool) -> Any:
        return ops.batch_norm(x, mean, variance, weight, bias, training)

    def max_pool2d(self, x: Any, size: int) -> Any:
        return ops.MaxPool(size, size)(x)

    def embedding(self, indices: Any, table: Any) -> Any:
        return ops.gather(table, indices, 0)

    def linear(self, x: Any, weight: Any, bias: Any) -> Any:
        return ops.dense(x, weight, bias)

    def layer_norm(self, x: Any, shape: Any, weight: Any, bias: Any) -> Any:
        return ops.LayerNorm(-1, -1, 1e-5)(x, weight, bias)[0]

    def gelu(self, x: Any, approximate: str) -> Any:
        return ops.gelu(x, approximate)

    def scaled_dot_product_attention(self, query: Any, key: Any, value: Any, is_causal: bool) -> Any:
        scores = ops.BatchMatMul(transpose_b=True)(query, key) * query.shape[-1] ** -0.5
        if is_causal:
            scores = scores + ops.triu(ops.full(scores.shape[-2:], -1e9, dtype=ms.float32), 1)
        return ops.BatchMatMul()(ops.softmax(scores, -1), value)

    def cross_entropy(self, logits: Any, labels: Any) -> Any:
        return ops.SparseSoftmaxCrossEntropyWithLogits()(logits, labels)


class Model(nn.Cell):  # type: ignore[misc]
    def __init__(self, workload: Workload) -> None:
        super().__init__()
        self.forward, self.functions = workload.forward, ms.jit_class(Functions)()
        self.names = tuple(workload.weights | workload.statistics)
        self.values = ms.ParameterTuple(
            ms.Parameter(ms.Tensor(values), name, requires_grad=name in workload.weights)
            for name, values in (workload.weights | workload.statistics).items()
        )

    def construct(self, x: Any, y: Any) -> Any:
        w = {self.names[i]: self.values[i] for i in range(len(self.names))}
        return self.functions.cross_entropy(self.forward(self.functions, w, x), y)


def training_step(model: Any) -> Any:
    # Its fused Adam is three times as fast as its AdamW. That lacks the decay of 1e-5 a step, and adds eps
    # before it corrects the bias, so the losses agree for the first steps alone.
    optimizer = nn.Adam(model.trainable_params(), 1e-3, eps=1e-8 * (1 - 0.999) ** 0.5)
    return nn.TrainOneStepCell(model, optimizer).set_train()


def convert(array: Any) -> Any:
    return ms.Tensor(array.astype("int32") if array.dtype == "int64" else array)


def start() -> None:
    ms.set_context(mode=ms.GRAPH_MODE)
    ms.device_context.cpu.op_tuning.threads_num(THREADS)


def stepper(row: str, variant: str) -> Stepper:
    start()
    workload = WORKLOADS[row]()
    return cycling(training_step(Model(workload)), workload.batches, convert)
