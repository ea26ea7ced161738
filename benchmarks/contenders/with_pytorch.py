from collections.abc import Callable
from typing import Any

import torch

from contenders import GPT2, NEW_TOKENS, PROMPT, THREADS, ChannelsFirst, Stepper, cycling
from workloads import WORKLOADS, Workload

VERSION = torch.__version__


class Functions(ChannelsFirst):
    def __init__(self) -> None:
        self.__dict__.update(vars(torch.nn.functional), tanh=torch.tanh)

    def lstm(self, x: Any, *weights: Any) -> Any:
        """What nn.LSTM calls, which is oneDNN's fused layer."""
        zeros = x.new_zeros(1, x.shape[1], weights[1].shape[1])
        return torch.lstm(x, (zeros, zeros), weights, True, 1, 0.0, True, False, False)[0]

    def derivatives(self, u: Callable[[Any], Any], x: Any) -> Any:
        # torch.compile cannot differentiate autograd.grad, and torch.func is slower without it.
        if torch.compiler.is_compiling():

            def first_slope(x: Any) -> Any:
                value, pull_back = torch.func.vjp(u, x)
                (slopes,) = pull_back(torch.ones_like(value))
                return slopes[:, 0].sum(), (value, slopes)

            curvatures, (value, slopes) = torch.func.grad(first_slope, has_aux=True)(x)
            return value, slopes, curvatures
        value = u(x := x.detach().requires_grad_())
        (slopes,) = torch.autograd.grad(value.sum(), x, create_graph=True)
        return value, slopes, torch.autograd.grad(slopes[:, 0].sum(), x, create_graph=True)[0]


class Model(torch.nn.Module):  # type: ignore[misc]
    """torch.compile freezes only what a module holds."""

    def __init__(self, workload: Workload) -> None:
        super().__init__()
        self.workload, self.functions = workload, Functions()
        self.attributes = {
            name: "_" + name.replace(".", "_") for name in workload.weights | workload.statistics
        }
        for name, values in workload.weights.items():
            self.register_parameter(self.attributes[name], torch.nn.Parameter(convert(values)))
        for name, values in workload.statistics.items():
            self.register_buffer(self.attributes[name], convert(values))

    def forward(self, x: Any, y: Any) -> Any:
        w = {name: getattr(self, attribute) for name, attribute in self.attributes.items()}
        outputs = self.workload.forward(self.functions, w, x)
        return self.workload.loss(self.functions, outputs, y) if self.workload.loss else outputs


def convert(array: Any) -> Any:
    tensor = torch.tensor(array)
    return tensor.to(memory_format=torch.channels_last) if array.ndim == 4 else tensor


def training_step(model: Any) -> Callable[[Any, Any], Any]:
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)

    def step(x: Any, y: Any) -> Any:
        optimizer.zero_grad()
        loss = model(x, y)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


def decoder() -> Stepper:
    import transformers

    model = transformers.GPT2LMHeadModel.from_pretrained(GPT2).eval()
    options = {
        "max_new_tokens": NEW_TOKENS,
        "min_new_tokens": NEW_TOKENS,
        "do_sample": False,
        "pad_token_id": 0,
    }
    return lambda: model.generate(torch.tensor([PROMPT]), **options)[0, len(PROMPT) :].tolist()


def stepper(row: str, variant: str) -> Stepper:
    torch.set_flush_denormal(True)
    torch.set_num_threads(THREADS)
    if row == "decode":
        return decoder()
    workload = WORKLOADS[row]()
    model = Model(workload).train(workload.loss is not None)
    if variant == "compile":
        # Freezing folds the norms into the weights, and packs those once.
        model = torch.compile(model, options={"freezing": workload.loss is None})
    step = training_step(model) if workload.loss else torch.no_grad()(model)
    return cycling(step, workload.batches, convert)
