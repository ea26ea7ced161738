"""The settings of compiled functions, and the native function that each set of them leads to."""

import os
import weakref
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from . import _core, _dynamic
from ._core import Tensor
from ._errors import one_of
from ._tuning import notice

LEVELS = ("O0", "O1", "O2")


class Settings(NamedTuple):
    """An empty level or path stands for the context's."""

    level: str = ""
    is_traced: bool = False
    dynamic: bool | None = None
    fullgraph: bool = False
    disabled_passes: tuple[str, ...] = ()
    dump_path: str = ""


class JitConfig:
    """How `Cell.set_jit_config` compiles a cell.

    `jit_level` is as for `jit`. A `jit_syntax_level` of 'STRICT' makes a graph break an error. The others
    tune MindSpore's compiler, and only give a notice.
    """

    def __init__(
        self,
        jit_level: str = "",
        exc_mode: str = "auto",
        jit_syntax_level: str = "",
        debug_level: str = "RELEASE",
        infer_boost: str = "off",
    ) -> None:
        op = "JitConfig"
        self.jit_config_dict = {
            "jit_level": one_of(op, "jit_level", jit_level, "", *LEVELS),
            "exc_mode": one_of(op, "exc_mode", exc_mode, "auto", "sink", "no_sink"),
            "jit_syntax_level": one_of(
                op, "jit_syntax_level", jit_syntax_level, "", "STRICT", "COMPATIBLE", "LAX"
            ),
            "debug_level": one_of(op, "debug_level", debug_level, "RELEASE", "DEBUG"),
            "infer_boost": one_of(op, "infer_boost", infer_boost, "off", "on"),
        }
        for name, default in (("exc_mode", "auto"), ("debug_level", "RELEASE"), ("infer_boost", "off")):
            if self.jit_config_dict[name] != default:
                notice(f"{name}={self.jit_config_dict[name]!r}")

    def _applied_to(self, settings: Settings) -> Settings:
        return settings._replace(
            level=self.jit_config_dict["jit_level"] or settings.level,
            fullgraph=settings.fullgraph or self.jit_config_dict["jit_syntax_level"] == "STRICT",
        )


class Compiler:
    """Runs functions under one name and one set of settings."""

    context = Settings(level="O1")  # Replaced by `set_context`, never changed.

    def __init__(self, name: str, settings: Settings) -> None:
        self.name, self.settings = name, settings
        self._resolved: Settings | None = None
        self._prepare()

    def _prepare(self) -> None:
        self._context = context = Compiler.context
        settings = self.settings._replace(
            level=self.settings.level or context.level,
            fullgraph=self.settings.fullgraph or context.fullgraph,
            dump_path=self.settings.dump_path or context.dump_path,
        )
        if settings == self._resolved:
            return
        options = _core.JitOptions(
            self.name,
            LEVELS.index(settings.level),
            settings.dynamic,
            settings.fullgraph,
            settings.disabled_passes,
            os.fsencode(settings.dump_path),
        )
        self._native = (
            _core.TracedFunction(options, describe_arguments)
            if settings.is_traced
            else _core.RecordedFunction(options)
        )
        self._resolved, self._run = settings, self._native.run

    def run(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self._context is not Compiler.context:
            self._prepare()
        if self.settings.is_traced and _dynamic.MutableFloat.is_in_use:
            args, kwargs = _dynamic.with_mutables_as((args, kwargs), _core.as_number)
        return self._run(function, args, kwargs)

    def explain(self) -> _core.Explanation:
        return self._native.explain()

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiler, (self.name, self.settings)


class _Same:
    """Equal for the very same object, which it does not keep alive."""

    def __init__(self, value: object) -> None:
        self._id, self._value = id(value), weakref.ref(value)

    def __hash__(self) -> int:
        return self._id

    def __eq__(self, other: object) -> bool:
        value = self._value()
        return isinstance(other, _Same) and value is not None and value is other._value()


def _stand_in(value: Any) -> Hashable:
    kind: Any = type(value)
    if kind is Tensor:
        return Tensor
    if kind is dict:
        return dict, tuple((key, _stand_in(item)) for key, item in value.items())
    if kind in (tuple, list) or (isinstance(value, tuple) and hasattr(value, "_make")):
        return kind, tuple(map(_stand_in, value))
    if isinstance(value, float | complex):
        return kind, repr(value)  # NaN equals nothing, and 0.0 equals -0.0.
    if isinstance(value, Tensor | _core.CellBase):
        return _Same(value)
    hash(value)
    return kind, value


def describe_arguments(arguments: Any) -> Hashable:
    """Equal for arguments that are equal but for their plain tensors; None if a part can change unseen, as an
    array can.
    """
    try:
        return _stand_in(arguments)
    except TypeError:
        return None
