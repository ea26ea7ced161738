"""JAX: XLA's profiler, which takes in every device of the process."""

from __future__ import annotations

import contextlib
import functools
import sys
import threading
import types
from collections.abc import Callable
from typing import Any

import jax

from .adapter import Adapter, find
from .options import Options
from .window import Window


def _key_of(function: Any) -> str:
    """The same for a function that a loop wraps anew in each round."""
    while isinstance(function, functools.partial):
        function = function.func
    line = getattr(getattr(function, "__code__", None), "co_firstlineno", 0)
    return f"{getattr(function, '__qualname__', type(function).__name__)}:{line}"


class _Calls(threading.local):
    is_inside = False
    has_differentiated = False


class _Watched:
    """Stands in for a compiled function, whose type cannot be patched."""

    __slots__ = ("__dict__", "__weakref__", "_compiled", "_run")

    def __init__(self, compiled: Any, run: Callable[..., Any]) -> None:
        self._compiled, self._run = compiled, run
        self.__dict__ = compiled.__dict__

    def __call__(*args: Any, **kwargs: Any) -> Any:  # Any name may be one of the keywords.
        return args[0]._run(*args[1:], **kwargs)

    def __get__(self, instance: object, owner: object = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._compiled, name)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return type(self._compiled)

    def __repr__(self) -> str:
        return repr(self._compiled)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return next, (iter([self._compiled]),)  # A copy is the plain function, and loads without this module.


class Jax(Adapter):
    title = "JAX"
    followed = ("with_stack",)

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._calls = _Calls()
        self._trainers: set[str] = set()
        self._is_top_level = getattr(sys.modules.get("jax._src.core"), "trace_state_clean", lambda: True)
        self._has_compiled = False
        self._step: Any = None

    def watch_steps(self, window: Window) -> None:
        for name in ("jit", "pmap"):
            window.patches.wrap(jax, name, lambda compile: self._watch_compiler(compile, window))
        for name in ("grad", "value_and_grad"):
            window.patches.wrap(jax, name, lambda derive: self._watch_gradients(derive, window))

        def on_event(event: str, *_: Any, **__: Any) -> None:
            if not self._has_compiled and event.endswith("backend_compile_duration"):
                self._has_compiled = True
                window.check()

        jax.monitoring.register_event_duration_secs_listener(on_event)

    def _watch_compiler(self, compile: Callable[..., Any], window: Window) -> Callable[..., Any]:
        def watched(*args: Any, **kwargs: Any) -> Any:
            compiled = compile(*args, **kwargs)
            function = args[0] if args else kwargs.get("fun")
            if function is None:  # It is used as `@jax.jit(...)`.
                return self._watch_compiler(compiled, window)
            if not hasattr(compiled, "__dict__"):
                return compiled
            return _Watched(compiled, self._watch_calls(compiled, _key_of(function), window))

        return watched

    def _watch_gradients(self, derive: Callable[..., Any], window: Window) -> Callable[..., Any]:
        def watched(*args: Any, **kwargs: Any) -> Any:
            gradient = derive(*args, **kwargs)

            def noted(*args: Any, **kwargs: Any) -> Any:
                self._calls.has_differentiated = True
                return gradient(*args, **kwargs)

            key = "gradient of " + _key_of(args[0] if args else kwargs.get("fun"))
            return functools.wraps(gradient)(self._watch_calls(noted, key, window))

        return watched

    def _watch_calls(self, function: Callable[..., Any], key: str, window: Window) -> Callable[..., Any]:
        calls = self._calls

        def watched(*args: Any, **kwargs: Any) -> Any:
            if window.is_over or calls.is_inside or not self._is_top_level():
                return function(*args, **kwargs)
            window.model_runs(key)
            calls.is_inside, calls.has_differentiated = True, False
            try:
                result = function(*args, **kwargs)
            finally:
                calls.is_inside = False
            if calls.has_differentiated:  # Seen only while the function is traced.
                self._trainers.add(key)
            if key in self._trainers:
                window.updated(key)
            return result

        return watched

    def watch_other_profilers(self, window: Window) -> None:
        for module in (jax.profiler, sys.modules.get("jax._src.profiler")):
            for name in ("start_trace", "start_server"):
                window.patches.precede(module, name, window.give_way)

    def is_ready(self) -> bool:
        # The profiler would start the backends, after which jax.distributed and most settings are refused.
        return self._has_compiled

    def start(self, folder: str, with_stack: bool) -> None:
        self._wait_for_devices()
        if not hasattr(jax.profiler, "ProfileOptions"):
            jax.profiler.start_trace(folder)
            return
        settings = jax.profiler.ProfileOptions()
        settings.python_tracer_level = int(with_stack)
        settings.host_tracer_level = 3 if self.options.level == "2" else 2
        jax.profiler.start_trace(folder, profiler_options=settings)

    def begin_step(self, number: int) -> None:
        self._step = jax.profiler.StepTraceAnnotation("step", step_num=number)
        self._step.__enter__()

    def end_step(self) -> None:
        # A GPU's kernels lead back to their launch, but a CPU's are known only by their time.
        if jax.default_backend() == "cpu":
            self._wait_for_devices()
        step, self._step = self._step, None
        step.__exit__(None, None, None)

    def stop(self) -> None:
        self._wait_for_devices()
        jax.profiler.stop_trace()
        self._step = None  # Only now, so that a step that was cut short leaves no event.

    def save(self, folder: str, cut_step: int | None) -> tuple[str, str] | None:
        (path,) = find(folder, "plugins/profile/*/*.xplane.pb")
        return path, ".xplane.pb"

    def rank(self) -> int | None:
        return int(jax.process_index()) if jax.process_count() > 1 else None

    @staticmethod
    def _wait_for_devices() -> None:
        for array in jax.live_arrays():
            with contextlib.suppress(RuntimeError):  # It was donated, or its error is the script's to see.
                array.block_until_ready()


ADAPTER = Jax
