"""Looking at the tensors that ops take and give. Ops run one by one meanwhile, in compiled code too."""

from __future__ import annotations

import contextlib
import os
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from . import _core, _scopes, nn, ops
from ._core import DType, Tensor
from ._errors import bad_argument, encodable, instance, one_of

_PACKAGE = os.path.dirname(__file__) + os.sep
_COLUMNS = (
    "Op Type",
    "Op Name",
    "Task ID",
    "Stream ID",
    "Timestamp",
    "IO",
    "Slot",
    "Data Size",
    "Data Type",
    "Shape",
)
_CHANNELS_LAST = ("convolution", "max_pool")


def _md5(x: Tensor) -> str:
    import hashlib

    return hashlib.md5(
        x.reshape(x.size).asnumpy().tobytes()
        if x.dtype != DType.bfloat16
        else (x.float().asnumpy().view("uint32") >> 16).astype("uint16").tobytes(),
        usedforsecurity=False,
    ).hexdigest()


# Each takes the values as float64.
_STATISTICS: dict[str, tuple[str, Callable[[Tensor], Any]]] = {
    "max": ("Max Value", lambda x: x.amax().item() if x.size else ""),
    "min": ("Min Value", lambda x: x.amin().item() if x.size else ""),
    "avg": ("Avg Value", lambda x: x.mean().item()),
    "l2norm": ("L2Norm Value", lambda x: x.square().sum().sqrt().item()),
    "count": ("Count", lambda x: x.size),
    "zero count": ("Zero Count", lambda x: (x == 0).sum().item()),
    "positive zero count": ("Positive Zero Count", lambda x: (x > 0).sum().item()),
    "negative zero count": ("Negative Zero Count", lambda x: (x < 0).sum().item()),
    "nan count": ("NaN Count", lambda x: x.isnan().sum().item()),
    "positive inf count": ("Positive Inf Count", lambda x: (x == float("inf")).sum().item()),
    "negative inf count": ("Negative Inf Count", lambda x: (x == -float("inf")).sum().item()),
    "md5": ("MD5", _md5),
}


def _users_line() -> str:
    frame: Any = sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith((_PACKAGE, contextlib.__file__)):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


class _Call:
    """An op call as the tools see it. For an op of a gradient, `origin` is that of the forward call."""

    def __init__(
        self,
        op: str,
        inputs: Sequence[Tensor],
        results: Sequence[Tensor],
        origin: tuple[str, str, str | None],
        is_backward: bool,
        has_failed: bool = False,
    ) -> None:
        self.has_failed = has_failed
        self.op, self.inputs, self.results, self.is_backward = op, inputs, results, is_backward
        self.forward_op, self.line, self.flagged_by = origin


class _Observer:
    def __init__(self) -> None:
        self.tools: list[Callable[[_Call], None]] = []
        self.steps = {False: 0, True: 0}  # Ended by optimizers, and by the program.
        self._origins: list[tuple[str, str, str | None]] = []
        self._tags: dict[tuple[str, str, str | None], int] = {}
        self._lock = threading.RLock()

    def on_call(self, op: str, inputs: Sequence[Tensor], results: Sequence[Tensor], forward: int) -> int:
        origin = (op, _users_line(), _scopes.state.dumped) if forward < 0 else self._origins[forward]
        with self._lock:
            if origin not in self._tags:
                self._tags[origin] = len(self._origins)
                self._origins.append(origin)
            for tool in self.tools:
                tool(_Call(op, inputs, results, origin, forward >= 0))
            return self._tags[origin]

    def on_failure(self, op: str, inputs: Sequence[Tensor], forward: int) -> None:
        origin = (op, _users_line(), _scopes.state.dumped) if forward < 0 else self._origins[forward]
        with self._lock:
            for tool in self.tools:
                tool(_Call(op, inputs, (), origin, forward >= 0, has_failed=True))

    def on_step(self, is_programs: bool) -> None:
        self.steps[is_programs] += 1

    @contextlib.contextmanager
    def using(self, *tools: Callable[[_Call], None]) -> Iterator[None]:
        self.tools = [*self.tools, *tools]
        _core.set_observer(self)
        try:
            yield
        finally:
            self.tools = [tool for tool in self.tools if tool not in tools]
            _core.set_observer(self if self.tools else None)


_observer = _Observer()


def _has_nan(tensor: Tensor) -> bool:
    return (tensor.dtype.is_floating_point or tensor.dtype.is_complex) and bool(ops.any(tensor.isnan()))


def _check_for_nan(call: _Call) -> None:
    if any(map(_has_nan, call.results)):
        place = (
            f"{call.op}, in the gradient of {call.forward_op} at {call.line},"
            if call.is_backward
            else f"{call.op} at {call.line}"
        )
        inputs = ", ".join(f"{x.dtype}{list(x.shape)}" + " with NaN" * _has_nan(x) for x in call.inputs)
        raise FloatingPointError(f"{place} gave the first NaN" + f", from {inputs}" * bool(inputs))


def stop_at_nan() -> contextlib.AbstractContextManager[None]:
    """A context in which the first op to give a NaN raises `FloatingPointError`, with its name and line."""
    return _observer.using(_check_for_nan)


def _iterations(text: str) -> list[range] | None:
    parts = [re.fullmatch(r"\s*(\d+)(?:-(\d+))?\s*", part) for part in str(text).split("|")]
    ranges = [range(int(part[1]), int(part[2] or part[1]) + 1) if part else range(0) for part in parts]
    if text != "all" and not all(ranges):
        raise bad_argument("dump", "iteration", text, "'all', or steps and ranges such as '0|5-8'")
    return None if text == "all" else ranges


class _Dump:
    def __init__(
        self,
        path: Any,
        net_name: str,
        dump_mode: int,
        kernels: Sequence[str],
        iteration: str,
        saved_data: str,
        input_output: int,
        op_debug_mode: int,
        statistic_category: Sequence[str],
    ) -> None:
        if not isinstance(path, str | os.PathLike) or not path:
            raise bad_argument("dump", "path", path, "a folder", TypeError)
        if not re.fullmatch(r"\w[\w.-]*", instance("dump", "net_name", net_name, str)):
            raise bad_argument("dump", "net_name", net_name, "letters, digits, '_', '.' and '-'")
        for arg, items in (("kernels", kernels), ("statistic_category", statistic_category)):
            if not isinstance(items, list | tuple) or not all(isinstance(item, str) for item in items):
                raise bad_argument("dump", arg, items, "a list of strings", TypeError)
        rank = os.environ.get("RANK_ID", "0")
        self._folder = os.path.join(
            os.path.abspath(encodable("dump", "path", os.fsdecode(path), os.fsencode)),
            f"rank_{int(rank) if rank.isdecimal() else 0}",
            net_name,
            "0",
        )
        self._mode = one_of("dump", "dump_mode", dump_mode, 0, 1, 2)
        if self._mode == 1 and not kernels:
            raise bad_argument("dump", "kernels", kernels, "the ops to dump, since dump_mode is 1")
        try:
            self._kernels = [
                re.compile(name[11:-1] if name.startswith("name-regex(") else f"(?i).*{re.escape(name)}.*")
                for name in kernels
            ]
        except (re.error, OverflowError) as error:
            raise bad_argument("dump", "kernels", kernels, f"valid expressions ({error})") from None
        self._iterations = _iterations(iteration)
        self._saved = one_of("dump", "saved_data", saved_data, "tensor", "statistic", "full")
        self._sides = (("input", "output"), ("input",), ("output",))[
            int(one_of("dump", "input_output", input_output, 0, 1, 2))
        ]
        self._only_overflows = one_of("dump", "op_debug_mode", op_debug_mode, 0, 3, 4) == 3
        self._only_failures = op_debug_mode == 4
        if self._only_failures and input_output == 2:
            raise bad_argument(
                "dump", "input_output", input_output, "0 or 1, since a failing op has no outputs"
            )
        self._statistics = [
            one_of("dump", "statistic_category", name, *_STATISTICS) for name in statistic_category
        ]
        self._first_steps = dict(_observer.steps)
        self._step = self._task = 0

    def __call__(self, call: _Call) -> None:
        ended = {source: count - self._first_steps[source] for source, count in _observer.steps.items()}
        step = ended[True] or ended[False]
        self._step, self._task = step, self._task + 1 if step == self._step else 1
        scope = re.sub(r"\W", "_", call.flagged_by or "Default")
        name = f"{'Gradients_' * call.is_backward}{scope}_{call.op}-op{self._task}"
        is_chosen = (
            True,
            any(kernel.fullmatch(text) for kernel in self._kernels for text in (call.op, name)),
            call.flagged_by is not None,
        )[int(self._mode)]
        if not is_chosen or not (
            self._iterations is None or any(step in steps for steps in self._iterations)
        ):
            return
        if call.has_failed != self._only_failures or (
            self._only_overflows and _core.all_finite(call.results)
        ):
            return
        folder = os.path.join(self._folder, str(step))
        os.makedirs(folder, 0o750, exist_ok=True)
        stamp = time.time_ns() // 1000
        for side in self._sides:
            for slot, tensor in enumerate(call.inputs if side == "input" else call.results):
                self._write(folder, [call.op, name, self._task, 0, stamp, side, slot], tensor)

    def _write(self, folder: str, fields: list[Any], tensor: Tensor) -> None:
        import csv

        import numpy

        if self._saved != "statistic":
            is_image = fields[0].startswith(_CHANNELS_LAST) and tensor.ndim == 4
            is_weight = (fields[0], *fields[5:]) in {
                ("convolution", "input", 1),
                ("convolution_transpose", "input", 1),
                ("convolution_weight", "output", 0),
            }
            name = ".".join(
                map(str, (*fields, "NHWC" if is_image and not is_weight else "DefaultFormat", "npy"))
            )
            numpy.save(
                os.path.join(folder, name),
                (tensor.float() if tensor.dtype == DType.bfloat16 else tensor).asnumpy(),
            )
        if self._saved == "tensor":
            return
        plain = (
            tensor.abs()
            if tensor.dtype.is_complex
            else tensor.unpack_int4()
            if tensor.dtype == DType.qint4x2 and tensor.ndim
            else tensor
        )
        figures = [
            _STATISTICS[name][1](tensor if name == "md5" else plain.double()) for name in self._statistics
        ]
        with open(os.path.join(folder, "statistic.csv"), "a", newline="") as file:
            table = csv.writer(file, lineterminator="\n")
            if file.tell() == 0:
                table.writerow([*_COLUMNS, *(_STATISTICS[name][0] for name in self._statistics)])
            table.writerow([*fields, tensor.nbytes, str(tensor.dtype).lower(), tensor.shape, *figures])


def dump(
    path: str | os.PathLike[str],
    *,
    net_name: str = "Net",
    dump_mode: int | None = None,
    kernels: Sequence[str] = (),
    iteration: str = "all",
    saved_data: str = "tensor",
    input_output: int = 0,
    op_debug_mode: int = 0,
    statistic_category: Sequence[str] = ("max", "min", "l2norm"),
) -> contextlib.AbstractContextManager[None]:
    """A context that writes ops' tensors or statistics under `path`.

    The settings are those of MindSpore's file. `dump_mode` chooses all ops (0), those in `kernels` (1, the
    default with them) or those flagged by `set_dump` (2).
    """
    mode = int(bool(kernels)) if dump_mode is None else dump_mode
    return _observer.using(
        _Dump(
            path,
            net_name,
            mode,
            kernels,
            iteration,
            saved_data,
            input_output,
            op_debug_mode,
            statistic_category,
        )
    )


def set_dump(target: nn.Cell | ops.Primitive, enabled: bool = True) -> None:
    """Flags the ops of an operator, or of a cell and all below it, and their gradients, for `dump_mode` 2."""
    if not isinstance(target, nn.Cell | ops.Primitive):
        raise bad_argument("set_dump", "target", target, "a cell or an operator")
    if not isinstance(enabled, bool):
        raise bad_argument("set_dump", "enabled", enabled, "True or False")
    target._is_dumped = enabled
    for _, cell in target.cells_and_names() if isinstance(target, nn.Cell) else ():
        cell._is_dumped = enabled
        cell._has_extras = True


_for_the_process = contextlib.ExitStack()


def _start_from_file(path: str) -> None:
    import json

    try:
        with open(path, "rb") as file:
            content = json.loads(file.read())
        settings = dict(
            instance(
                "dump",
                "common_dump_settings",
                instance("dump", "content", content, dict).get("common_dump_settings"),
                dict,
            )
        )
        # It lists the cards of a server, and there is one device here.
        settings.pop("support_device", None)
        one_of("dump", "file_format", settings.pop("file_format", "npy"), "npy")
        stops = one_of("dump", "stop_at_nan", settings.pop("stop_at_nan", False), False, True)
        if settings or not stops:
            _for_the_process.enter_context(dump(**settings))
        if stops:
            _for_the_process.enter_context(stop_at_nan())
    except (OSError, ValueError, TypeError, RecursionError) as error:
        raise ValueError(f"MINDSPORE_DUMP_CONFIG names '{path}', which cannot be used: {error}") from None


if os.environ.get("MINDSPORE_DUMP_CONFIG"):
    _start_from_file(os.environ["MINDSPORE_DUMP_CONFIG"])

__all__ = ["dump", "set_dump", "stop_at_nan"]
