"""The decorator that makes a function a kernel."""

import enum
import functools
import inspect
import typing
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, overload

from .. import _core
from .._errors import bad_argument
from ._arguments import Binder, constant_key, shared, static_sizes
from ._scalars import Size, in_slot
from ._tensor import Declaration, Tensor, tensor_of
from ._trace import Pass, Trace, active_trace, plans
from ._values import Value

_MOST_SHAPES = 4096  # That a kernel remembers as checked.


class RunMode(enum.IntEnum):
    """PyPTO's two. Either runs the kernel on the CPU, and gives its values."""

    NPU = 0
    SIM = 1


class Write(NamedTuple):
    """A write to an argument or a temporary."""

    place: str  # The file and the line.
    tile: tuple[int | None, ...]  # With None for an axis that is taken whole.


class _Traced(NamedTuple):
    native: _core.TileKernel
    written: list[bool]  # Per tensor parameter.


def _declaration_of(annotation: object) -> Declaration | None:
    if typing.get_origin(annotation) is typing.Annotated:
        return next(filter(None, map(_declaration_of, typing.get_args(annotation)[::-1])), None)
    if annotation is Tensor:
        return Declaration()
    return annotation._declaration if isinstance(annotation, Tensor) else None


class Kernel:
    """A function under `jit`. It is traced for each new static size, dtype, or value of another argument."""

    def __init__(self, function: Callable[..., object]) -> None:
        if not callable(function):
            raise bad_argument("jit", "func", function, "a function", TypeError)
        functools.update_wrapper(self, function)
        self._function = function
        self._name: str = getattr(function, "__name__", type(function).__name__)
        self._signature = inspect.signature(function, eval_str=True)
        self._declared: dict[str, Declaration] = {}
        for name, parameter in self._signature.parameters.items():
            if declared := _declaration_of(parameter.annotation):
                self._declared[name] = declared
        if not self._declared:
            raise TypeError(
                f"{self._name}: no parameter is a tensor; annotate those that are with tile.Tensor"
            )
        self._binder = Binder(self._name, self._signature)
        self._backward: Callable[..., Any] | None = None
        self._by_static_sizes: dict[object, _Traced] = {}
        self._by_shapes: dict[object, _Traced] = {}

    def __call__(self, *args: Any, **kwargs: Any) -> None:
        if active_trace.get() is not None:
            self._function(*args, **kwargs)
            return
        traced, tensors, constants = self._prepare(args, kwargs)
        traced.native.call(tensors, functools.partial(self._differentiate, traced.written, constants))

    def __reduce__(self) -> str:
        """As a function is, it is pickled by its name, and shared by copies."""
        return str(getattr(self._function, "__qualname__", self._name))

    def tiling(self, *args: Any, **kwargs: Any) -> list[Write]:
        """The kernel's writes for these arguments, each with the tile that it really has. Nothing runs."""
        return [Write(*write) for write in self._prepare(args, kwargs)[0].native.tiles()]

    def gradient(self, backward: Callable[..., Any]) -> Callable[..., Any]:
        """A decorator that gives the kernel its gradient.

        `backward` takes the kernel's tensors as the call left them, then the gradient of each that it
        wrote, and its other arguments by name. It returns a gradient, or None, for each that it only read.
        """
        if not callable(backward):
            raise bad_argument("gradient", "backward", backward, "a function", TypeError)
        self._backward = backward
        return backward

    def _differentiate(
        self, written: list[bool], constants: dict[str, Any], *groups: tuple[_core.Tensor, ...]
    ) -> list[_core.Tensor | None]:
        if self._backward is None:
            raise RuntimeError(
                f"the tile kernel {self._name} has no gradient; give it one with @{self._name}.gradient, or "
                "pass its inputs through stop_gradient"
            )
        inputs, results, grads = groups
        sources = iter(inputs), iter(results)
        found = self._backward(*(next(sources[is_written]) for is_written in written), *grads, **constants)
        items = list(found) if isinstance(found, list | tuple) else [found]
        if len(items) != len(inputs) or not all(isinstance(item, _core.Tensor | None) for item in items):
            wanted = f"{len(inputs)} tensors or Nones, one for each tensor that the kernel only reads"
            raise bad_argument(
                f"{self._name}.gradient", "result", [type(item) for item in items], wanted, TypeError
            )
        return items

    def _prepare(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[_Traced, list[_core.Tensor], dict[str, Any]]:
        constants = self._binder.by_name(args, kwargs)
        tensors: list[_core.Tensor] = []
        key: list[object] = []
        for name in self._declared:
            tensor = constants.pop(name)
            if not isinstance(tensor, _core.Tensor):
                tensor = shared(self._name, name, tensor)
            tensors.append(tensor)
            key += (tensor.shape, id(tensor.dtype))  # An enum is slow to hash.
        values = tuple([constant_key(self._name, name, value) for name, value in constants.items()])
        shapes = (values, *key)
        traced = self._by_shapes.get(shapes)
        if traced is None:
            if len(self._by_shapes) >= _MOST_SHAPES:
                self._by_shapes.clear()
            traced = self._by_shapes[shapes] = self._traced_for(tensors, constants, values)
        return traced, tensors, constants

    def _traced_for(self, tensors: list[_core.Tensor], constants: dict[str, Any], values: object) -> _Traced:
        types = tuple(
            (tuple(static_sizes(self._name, name, declared, tensor.shape, tensor.dtype)), tensor.dtype)
            for (name, declared), tensor in zip(self._declared.items(), tensors, strict=True)
        )
        if (types, values) not in self._by_static_sizes:
            token = active_trace.set(trace := Trace())
            try:
                paths: list[Pass] = []
                for planned in plans(paths):
                    paths.append(trace.begin_pass(planned))
                    self._trace_once(trace, types, constants)
                    trace.end_pass()
            finally:
                active_trace.reset(token)
            native = trace.build(self._name, list(self._declared), paths)
            if not any(native.written()):
                raise TypeError(
                    f"{self._name}: the kernel writes none of its arguments; `out = result` only renames, so "
                    "write `out[:] = result`"
                )
            self._by_static_sizes[types, values] = _Traced(native, native.written())
        return self._by_static_sizes[types, values]

    def _trace_once(
        self,
        trace: Trace,
        types: tuple[tuple[tuple[int | None, ...], _core.DType], ...],
        constants: dict[str, Any],
    ) -> None:
        trace.vec_tile, trace.cube_tile = [], None
        arguments = dict(constants)
        for number, (name, (sizes, dtype)) in enumerate(zip(self._declared, types, strict=True)):
            shape: list[Size] = [
                in_slot(trace.read("valid_size", [trace.constant(axis)], number)) if size is None else size
                for axis, size in enumerate(sizes)
            ]
            buffer = trace.parameter(number, dtype, shape)
            arguments[name] = tensor_of(Value(shape, dtype, buffer))
        bound = inspect.BoundArguments(self._signature, arguments)
        if self._function(*bound.args, **bound.kwargs) is not None:
            raise TypeError(
                f"{self._name}: a kernel returns nothing; write the result with `out.move(result)`"
            )


def _check_options(
    runtime_options: Mapping[str, object] | None, **others: Mapping[str, object] | None
) -> None:
    for group, options in {"runtime_options": runtime_options, **others}.items():
        if not isinstance(options, Mapping | None):
            raise bad_argument("jit", group, options, "a dict", TypeError)
        for key, value in (options or {}).items():
            if (group, key) != ("runtime_options", "run_mode"):
                raise ValueError(
                    f"jit: {group} has {key!r}, and the one option is runtime_options' 'run_mode'; PyPTO's "
                    "others steer its Ascend compiler and scheduler, so remove it"
                )
            if value not in tuple(RunMode):
                raise bad_argument("jit", "run_mode", value, "RunMode.NPU or RunMode.SIM")


_Options = Mapping[str, object] | None


@overload
def jit(func: Callable[..., object], /) -> Kernel: ...
@overload
def jit(
    *,
    host_options: _Options = None,
    runtime_options: _Options = None,
    codegen_options: _Options = None,
    pass_options: _Options = None,
    verify_options: _Options = None,
    debug_options: _Options = None,
) -> Callable[[Callable[..., object]], Kernel]: ...
def jit(
    func: Callable[..., object] | None = None,
    /,
    *,
    host_options: _Options = None,
    runtime_options: _Options = None,
    codegen_options: _Options = None,
    pass_options: _Options = None,
    verify_options: _Options = None,
    debug_options: _Options = None,
) -> Any:
    """Makes a function a tile kernel, which returns nothing and writes into its arguments.

    The parameters that are annotated with `Tensor` take tensors of Glassine, NumPy or PyTorch, uncopied. The
    others are constants of the kernel. `runtime_options` may hold a `run_mode`; any other option is an error.
    """
    _check_options(
        runtime_options,
        host_options=host_options,
        codegen_options=codegen_options,
        pass_options=pass_options,
        verify_options=verify_options,
        debug_options=debug_options,
    )
    return Kernel if func is None else Kernel(func)


__all__ = ["Kernel", "RunMode", "Write", "jit"]
