"""Writing a model as an ONNX file."""

import contextlib
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from . import _core
from ._core import DType, Tensor
from ._dynamic import Placeholder, Symbol
from ._errors import bad_argument, instance
from ._graph_files import Path, onnx_path
from .nn import Cell

_NO_LIMIT = 2**63 - 1
# A number, or a dynamic size: None, a name or a Symbol.
_Size = int | str | Symbol | None


@dataclass
class _Input:
    name: str
    dtype: DType
    sizes: list[_Size]
    example: tuple[int, ...] | None


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Tensor | Placeholder]]:
    if isinstance(value, Tensor | Placeholder):
        yield name, value
    elif isinstance(value, tuple | list | dict):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(f"{name}_{key}", item)


def _filled(value: Any, tensors: Iterator[Tensor]) -> Any:
    """`value` with the next of `tensors` in the place of each of its leaves."""
    if isinstance(value, Tensor | Placeholder):
        return next(tensors)
    if isinstance(value, dict):
        return {key: _filled(item, tensors) for key, item in value.items()}
    if isinstance(value, tuple | list):
        items = [_filled(item, tensors) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    return value


def _argument_names(net: Callable[..., Any], count: int) -> list[str]:
    try:
        parameters = inspect.signature(net.construct if isinstance(net, Cell) else net).parameters.values()
    except (TypeError, ValueError):
        parameters = inspect.Signature().parameters.values()
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return names[:count] + ["input" if count == 1 else f"input_{i}" for i in range(len(names), count)]


def _described(name: str, given: Tensor | Placeholder, declared: Tensor | Placeholder) -> _Input:
    example = None if isinstance(given, Placeholder) else given.shape
    pattern = declared if example is not None and isinstance(declared, Placeholder) else given
    if not isinstance(pattern, Placeholder):
        return _Input(name, given.dtype, list(pattern.shape), example)
    if pattern.sizes is None:
        if example is None:
            raise ValueError(
                f"export: '{name}' has an unknown rank, which ONNX does not allow; give its axes"
            )
        return _Input(name, given.dtype, [None] * len(example), example)
    if example is not None and (
        given.dtype != pattern.dtype
        or len(example) != len(pattern.sizes)
        or any(
            isinstance(size, int) and size != own for size, own in zip(pattern.sizes, example, strict=True)
        )
    ):
        raise bad_argument("export", name, (given.dtype, example), f"what set_inputs declares, {pattern}")
    return _Input(name, given.dtype, list(pattern.sizes), example)


def _inputs_of(net: Callable[..., Any], arguments: Sequence[Any], declared: Sequence[Any]) -> list[_Input]:
    inputs = []
    for position, name in enumerate(_argument_names(net, len(arguments))):
        argument = arguments[position]
        if (
            hasattr(argument, "__array__")
            and getattr(argument, "ndim", 0) > 0
            and not isinstance(argument, Tensor)
        ):
            raise bad_argument("export", name, argument, "a Tensor; convert it with Tensor(...)", TypeError)
        patterns = dict(_leaves(name, declared[position] if position < len(declared) else None))
        inputs += [_described(key, leaf, patterns.get(key, leaf)) for key, leaf in _leaves(name, argument)]
    return inputs


def _names(arg: str, names: Sequence[str] | None) -> list[str]:
    if not isinstance(names, list | tuple | None):
        raise bad_argument("export", arg, names, "a list of names", TypeError)
    return [instance("export", arg, name, str) for name in names or ()]


def _free_axes(inputs: list[_Input], dynamic_axes: Mapping[str | int, Any]) -> None:
    by_key: dict[str | int, _Input] = {**dict(enumerate(inputs)), **{own.name: own for own in inputs}}
    if not isinstance(dynamic_axes, Mapping):
        raise bad_argument(
            "export", "dynamic_axes", dynamic_axes, "a dict such as {'x': {0: 'batch'}}", TypeError
        )
    for key, axes in dynamic_axes.items():
        if key not in by_key:
            wanted = f"an input's position or its name, one of {[own.name for own in inputs]}"
            raise bad_argument("export", "dynamic_axes", key, wanted)
        if not isinstance(axes, Mapping | list | tuple):
            raise bad_argument(
                "export", "dynamic_axes", axes, "a list of axes, or their names by axis", TypeError
            )
        sizes = by_key[key].sizes
        for axis, size in (axes if isinstance(axes, Mapping) else dict.fromkeys(axes)).items():
            if not isinstance(axis, int) or not -len(sizes) <= axis < len(sizes):
                raise bad_argument("export", "dynamic_axes", axis, f"one of the {len(sizes)} axes of {key!r}")
            if not isinstance(size, str | Symbol | None):
                raise bad_argument("export", "dynamic_axes", size, "a name, a Symbol or None", TypeError)
            sizes[axis] = size


def _ports(inputs: list[_Input]) -> Iterator[tuple[str, DType, list[Any]]]:
    names_of_unique: dict[int, str] = {}
    for own in inputs:
        sizes: list[Any] = []
        for axis, size in enumerate(own.sizes):
            name = size if isinstance(size, str) else f"{own.name}_{axis}"
            limits = 0, _NO_LIMIT, 1, 0
            if isinstance(size, Symbol):
                name = names_of_unique.setdefault(id(size), name) if size.unique else name
                most = size.max if size.max > size.min else _NO_LIMIT
                limits = max(size.min, size.divisor), most, size.divisor, size.remainder
            sizes.append(
                size if isinstance(size, int) else (name, own.example[axis] if own.example else 0, *limits)
            )
        yield own.name, own.dtype, sizes


def _tensors_in(result: Any) -> Iterator[Tensor]:
    if isinstance(result, tuple | list | dict):
        for item in result.values() if isinstance(result, dict) else result:
            yield from _tensors_in(item)
    elif isinstance(result, Tensor):
        yield result
    elif isinstance(result, int | float):
        yield Tensor(result)
    elif result is not None:
        raise TypeError(
            f"export: the model returns a {type(result).__name__}, and ONNX's outputs are tensors"
        )


@contextlib.contextmanager
def _attributes_kept(owner: Cell) -> Iterator[None]:
    """A recorded call computes nothing, so the cells must not keep what it makes, as a cache would."""
    kept = [(cell, dict(vars(cell))) for _, cell in owner.cells_and_names()]
    try:
        yield
        for cell, attributes in kept:
            for name, old in attributes.items():
                if isinstance(old, Tensor) and vars(cell).get(name) is not old:
                    # Replacing a tensor changes state too, and a recording sees only writes.
                    with contextlib.suppress(ValueError, RuntimeError):
                        old.copy_(old)
    finally:
        for cell, attributes in kept:
            vars(cell).clear()
            vars(cell).update(attributes)


def export(
    net: Callable[..., Any],
    *inputs: Any,
    file_name: Path,
    file_format: str = "ONNX",
    dynamic_axes: Mapping[str | int, Any] | None = None,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    external_data: bool = False,
) -> None:
    """Writes a cell or a function, with its weights, as an ONNX file. A missing '.onnx' is added.

    Tensors among `inputs` become the file's inputs, and anything else is a constant. Sizes are fixed unless a
    placeholder, `net.set_inputs` or `dynamic_axes`, such as {'x': {0: 'batch'}}, frees them. The model's
    Python is then called at several sizes, but none of its ops runs. `external_data` puts the weights into a
    second file, as happens anyway above 2 GiB.
    """
    if not callable(net):
        raise bad_argument("export", "net", net, "a cell or a function", TypeError)
    if instance("export", "file_format", file_format, str) != "ONNX":
        wanted = "'ONNX', the format of Glassine's graph files, which `load` and ONNX Runtime run"
        raise bad_argument("export", "file_format", file_format, wanted)
    path = onnx_path("export", file_name)
    declared = (net.get_inputs() if isinstance(net, Cell) else None) or ()
    arguments = inputs or declared
    described = _inputs_of(net, arguments, declared)
    if input_names is not None:
        if len(_names("input_names", input_names)) != len(described):
            raise bad_argument(
                "export", "input_names", input_names, f"{len(described)}, one per input tensor"
            )
        for own, name in zip(described, input_names, strict=True):
            own.name = name
    _free_axes(described, {} if dynamic_axes is None else dynamic_axes)
    # A cell's method has its weights, and a plain function none with names.
    owner = next(own for own in (net, getattr(net, "__self__", None), Cell()) if isinstance(own, Cell))

    def call(tensors: list[Tensor]) -> list[Tensor]:
        with _attributes_kept(owner):
            return list(_tensors_in(net(*_filled(tuple(arguments), iter(tensors)))))

    _core.export_graph(
        path,
        call,
        list(_ports(described)),
        list(owner._saved_tensors()),
        _names("output_names", output_names),
        bool(external_data),
    )
