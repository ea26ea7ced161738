"""Each framework's best way to run a workload. Each module imports its own framework."""

import itertools
import os
from collections.abc import Callable
from typing import Any

THREADS = len(os.sched_getaffinity(0))
GPT2 = "openai-community/gpt2"
PROMPT, NEW_TOKENS = list(range(1000, 1032)), 64
CHECKED_OUTPUTS = 64

# It takes a step, and returns what is checked.
Stepper = Callable[[], Any]


class ChannelsFirst:
    """What the workloads need of images, where their channels come before their positions."""

    def images(self, x: Any) -> Any:
        return x

    def features(self, x: Any) -> Any:
        return x.reshape(len(x), -1)

    def image_means(self, x: Any) -> Any:
        return x.mean((2, 3))


def cycling(
    step: Callable[..., Any], batches: list[tuple[Any, Any]], convert: Callable[[Any], Any]
) -> Stepper:
    """Steps through the batches for ever. It gives a loss, or some outputs of the last sample."""
    converted = itertools.cycle([tuple(map(convert, batch)) for batch in batches])

    def take_step() -> Any:
        result = step(*next(converted))
        return result.tolist()[-1][:CHECKED_OUTPUTS] if result.ndim else float(result)

    return take_step
