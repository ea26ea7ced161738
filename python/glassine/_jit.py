"""Compiling the tensor work of a function, and asking what came of it."""

import functools
import os
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, overload

from . import _core
from ._compiler import LEVELS, Compiler, Settings
from ._core import Explanation
from ._errors import bad_argument, instance, one_of
from ._tuning import notice
from .nn._cell import Cell

_F = TypeVar("_F", bound=Callable[..., Any])

# MindSpore's further options, none of which changes a result.
_TUNING = ("exec_order", "disable_format_transform", "ge_options", "infer_boost")


class _CompiledMethod:
    """Unlike a closure, it follows its cell into a deep copy or a pickle."""

    def __init__(self, method: Callable[..., Any], compiler: Compiler) -> None:
        self.__wrapped__, self._compiler = method, compiler

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._compiler.run(self.__wrapped__, args, kwargs)


def _name_of(function: Any) -> str:
    return str(getattr(function, "__qualname__", type(function).__qualname__))


def _compile(function: Any, settings: Settings) -> Any:
    if isinstance(function, Cell):
        method = function.construct
        plain = method.__wrapped__ if isinstance(method, _CompiledMethod) else method
        function.construct = _CompiledMethod(plain, Compiler(_name_of(plain), settings))
        function._compiler = None
        return function
    if isinstance(function, type) and issubclass(function, Cell):
        function.construct = _compile(function.construct, settings)
        return function
    if not callable(function):
        raise bad_argument("jit", "function", function, "a function, a method or a cell", TypeError)
    compiler = Compiler(_name_of(function), settings)
    run = compiler.run

    @functools.wraps(function)
    def compiled(*args: Any, **kwargs: Any) -> Any:
        return run(function, args, kwargs)

    vars(compiled)["_compiler"] = compiler
    return compiled


@overload
def jit(function: _F, **options: Any) -> _F: ...
@overload
def jit(function: None = None, **options: Any) -> Callable[[_F], _F]: ...
def jit(
    function: Any = None,
    *,
    capture_mode: str = "ast",
    jit_level: str = "",
    dynamic: int | None = None,
    fullgraph: bool = False,
    backend: str = "",
    disable_passes: Sequence[str] = (),
    dump_path: str | os.PathLike[str] = "",
    **options: Any,
) -> Any:
    """Compiles a function, a method, a cell or a cell's class.

    With a `capture_mode` of 'ast' or 'bytecode', the Python body runs on every call, but its ops are only
    noted. They then run as one fused graph, which is compiled when that sequence of ops is new. Reading a
    tensor's value in the body runs what is pending: a graph break. So the results are always those of the
    plain function. With 'trace', later calls replay the graph and skip the body. There, and with `fullgraph`,
    a break is an error.

    `jit_level` 'O0' runs op by op; 'O1', the default, fuses and generalises sizes once they vary; 'O2' fuses
    and specialises for every shape. `dynamic`, 0 or 1, overrides what the level says about sizes.
    `disable_passes` switches passes off by name, and each graph is listed under `dump_path` as every pass
    leaves it.
    """
    op = "jit"
    if one_of(op, "backend", backend, "", "ms_backend", "GE") == "GE":
        notice("backend='GE'")
    for name, value in options.items():
        one_of(op, "options", name, *_TUNING)
        if name == "exec_order":
            one_of(op, name, value, "bfs", "dfs")
        notice(f"{name}={value!r}")
    if not isinstance(disable_passes, tuple | list | set) or not all(
        isinstance(name, str) for name in disable_passes
    ):
        raise bad_argument(op, "disable_passes", disable_passes, "a list of names", TypeError)
    if not isinstance(dump_path, str | os.PathLike):
        raise bad_argument(op, "dump_path", dump_path, "the path of a folder", TypeError)
    settings = Settings(
        level=one_of(op, "jit_level", jit_level, "", *LEVELS),
        is_traced=one_of(op, "capture_mode", capture_mode, "ast", "bytecode", "trace") == "trace",
        dynamic=None if dynamic is None else bool(one_of(op, "dynamic", dynamic, 0, 1)),
        fullgraph=instance(op, "fullgraph", fullgraph, bool),
        disabled_passes=tuple(disable_passes),
        dump_path=os.path.abspath(dump_path) if dump_path else "",
    )
    return (
        functools.partial(_compile, settings=settings) if function is None else _compile(function, settings)
    )


ms_function = jit


def explain(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Explanation:
    """What a compiled function or cell has done so far: its graphs, why each was compiled, and its graph
    breaks.

    Given arguments, it first calls the function with them, under `jit` if it is not compiled.
    """
    if not callable(function):
        raise bad_argument("explain", "function", function, "a function, a method or a cell", TypeError)
    compiler: Compiler | None = getattr(function, "_compiler", None)
    if isinstance(function, Cell):
        has_own = compiler or function._is_compiled or function._compiles_itself
        compiler = function._own_compiler() if has_own else getattr(function.construct, "_compiler", None)
    if compiler and (args or kwargs):
        function(*args, **kwargs)
    elif args or kwargs:
        compiler = Compiler(_name_of(function), Settings())
        compiler.run(function, args, kwargs)
    if not compiler:
        raise bad_argument(
            "explain", "function", function, "one under jit, or else arguments to call it with"
        )
    return compiler.explain()


def flops_collection(phase: str = "train") -> tuple[int, int, int, int, bool]:
    """The FLOPs of the products, convolutions and attention in this thread's last call of a compiled
    function.

    'train' takes the last call with a backward pass; 'eval' and 'predict' the last without. The result is the
    model's count, the hardware's, which includes what is recomputed, the same two for this process's share,
    and whether the graph serves other sizes too.
    """
    has_backward = one_of("flops_collection", "phase", phase, "train", "eval", "predict") == "train"
    counts = _core.flops_of_last_call(has_backward)
    if not counts:
        kind = "that takes a gradient inside it" if has_backward else "without a gradient"
        raise RuntimeError(
            f"flops_collection: for the phase {phase!r}, first call a compiled function {kind}"
        )
    model, hardware, is_dynamic = counts
    return model, hardware, model, hardware, bool(is_dynamic)
