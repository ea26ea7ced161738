"""Checks the installation by computing."""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import runtime
from ._autograd import grad
from ._core import Tensor, __version__
from ._jit import jit
from .dtype import float32

# Each gives a result and its answer. All numbers are small integers, which every float dtype holds exactly.


def _product() -> tuple[Tensor, Any]:
    return Tensor([1, 2, 3], float32) * Tensor([4, 5, 6], float32), [4, 10, 18]


def _matrix_product() -> tuple[Tensor, Any]:
    # Large enough for oneDNN and for several threads. NumPy multiplies integers with a plain loop.
    left = np.arange(201 * 131).reshape(201, 131) % 7 % 3 - 1
    right = np.arange(131 * 173).reshape(131, 173) % 11 % 3 - 1
    return Tensor(left, float32) @ Tensor(right, float32), left @ right


def _gradient() -> tuple[Tensor, Any]:
    return grad(lambda x: (x * x * x).sum())(Tensor([1, 2, 3], float32)), [3, 12, 27]


def _compiled_function() -> tuple[Tensor, Any]:
    @jit
    def row_sums(x: Tensor) -> Tensor:
        return (x * x - x).sum(1)

    row_sums(Tensor([[0, 0, 0], [0, 0, 0]], float32))  # So that the next call finds the graph.
    return row_sums(Tensor([[1, 2, 3], [4, 5, 6]], float32)), [8, 62]


_CASES: dict[str, Callable[[], tuple[Tensor, Any]]] = {
    "a product": _product,
    "a matrix product": _matrix_product,
    "a gradient": _gradient,
    "a compiled function": _compiled_function,
}


def _mistake(got: Any, wanted: Any) -> str | None:
    if got.shape != wanted.shape:
        return f"has the shape {got.shape}, wanted {wanted.shape}"
    for index in np.argwhere(got != wanted)[:1].tolist():
        return f"gave {got[tuple(index)]} at {index}, wanted {wanted[tuple(index)]}"
    return None


def run_check() -> bool:
    """Computes a product, a matrix product, a gradient and a compiled function, and prints the verdict.

    Returns True, or raises RuntimeError at a wrong answer. `glassine doctor` also checks the machine.
    """
    print(f"Glassine version: {__version__}")
    for name, case in _CASES.items():
        try:
            result, answer = case()
            if mistake := _mistake(result.asnumpy(), np.asarray(answer)):
                raise RuntimeError(f"run_check: {name} {mistake}")
        except Exception as error:
            error.add_note(f"The check of {name} failed. `glassine doctor` looks for the cause.")
            raise
    *others, last = _CASES
    threads = runtime.get_num_threads()
    print(
        f"The answers to {', '.join(others)} and {last} are right. Glassine works on this CPU "
        f"({runtime.instruction_set()}, {threads} thread{'s' * (threads != 1)})."
    )
    return True
