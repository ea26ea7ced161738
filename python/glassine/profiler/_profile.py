"""`profile`, and the older `Profiler`."""

import atexit
import inspect
import json
import os
import shutil
import threading
import weakref
from collections.abc import Callable, Iterable
from typing import Any, Self

from .. import _attribution, _core
from .._errors import bad_argument, instance, one_of
from . import _analysis, _averages, _schedule
from ._choices import ProfilerAction, choice
from ._handler import analyse_or_warn, path_of, tensorboard_trace_handler, wait_for_analyses
from ._notices import warn
from ._options import Options, _ExperimentalConfig

Schedule = Callable[[int], Any]
Handler = Callable[..., object]

_MOST_METADATA_BYTES = 100 << 20
# Kept alive, so that a profiler that the program forgets is still saved at exit.
_running: dict[int, "BaseProfiler"] = {}

# An analysis lets other threads run, and their calls must wait for it.
_turn = threading.RLock()


def _renew_lock() -> None:
    global _turn
    _turn = threading.RLock()


os.register_at_fork(after_in_child=_renew_lock)


@atexit.register
def _stop_all() -> None:
    for profiler in reversed(list(_running.values())):
        profiler.stop()


def _takes_argument(handler: Handler) -> bool:
    try:
        inspect.signature(handler).bind(None)
    except TypeError:
        return False
    except ValueError:  # A built-in without a signature.
        pass
    return True


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


class BaseProfiler:
    def __init__(
        self,
        op: str,
        options: Options,
        schedule: Schedule | None = None,
        on_trace_ready: Handler | None = None,
        folder: str | None = None,
        first_step: int = 0,
    ) -> None:
        for name, value in (("schedule", schedule), ("on_trace_ready", on_trace_ready)):
            if value is not None and not callable(value):
                raise bad_argument(op, name, value, "a function or None", TypeError)
        self._options, self._on_trace_ready = options, on_trace_ready
        self._moved: tuple[bytes, str] | None = None
        place = on_trace_ready if isinstance(on_trace_ready, tensorboard_trace_handler) else None
        plan = schedule if type(schedule) is _schedule.schedule else None
        # The native object is hidden from the garbage collector, so it must not lead back to this one.
        myself: Any = weakref.proxy(self)
        self._schedule = schedule
        self._core = _core.Profiler(
            folder=os.fsencode((place and place.dir_name) or folder or ""),
            worker=((place and place.worker_name) or "").encode(errors="replace").decode(),
            contents=options.contents(),
            keep_last_ns=round((options.keep_last or 0) * 1e9),
            storage_limit=options.storage_limit or 0,
            host_sys=[kind.value for kind in options.host_sys],
            settings=options.settings(plan.to_dict() if plan else None, schedule is not None),
            first_step=first_step,
            schedule=plan._native() if plan else schedule and (lambda step: myself._ask_schedule(step)),
            on_trace_ready=lambda: myself._cycle_ended(),
            on_warning=lambda message: warn(os.fsdecode(message)),
        )
        options.say_what_has_no_effect()
        self._awaits_start = False
        if options.start_profile:
            self.start()
            self._awaits_start = True

    def _ask_schedule(self, step: int) -> int:
        assert self._schedule is not None
        return int(choice("schedule", "its result", self._schedule(step), ProfilerAction).value)

    def _cycle_ended(self) -> None:
        if (handler := self._on_trace_ready) is not None:
            handler(*([self] if _takes_argument(handler) else []))

    def _synchronize(self) -> None:
        if self._options.sync_enable:
            _core.run_pending_ops()

    def start(self) -> None:
        """Starts, or starts again. Just after `start_profile` has started it, the profile begins anew."""
        if self._awaits_start:
            self._core.cancel()
        self._awaits_start = False
        self._synchronize()
        _attribution.watch_collections(round((self._options.gc_detect_threshold or 0) * 1e6))
        with _turn:
            _running[id(self)] = self
            self._core.start()

    def step(self) -> None:
        """Ends a step and begins the next."""
        self._awaits_start = False
        with _turn:
            self._core.step(self._options.sync_enable)

    def stop(self) -> None:
        """Stops, and hands the cycle under way to `on_trace_ready`."""
        self._awaits_start = False
        try:
            self._synchronize()
        finally:
            with _turn:
                _running.pop(id(self), None)
                self._core.stop()

    def __enter__(self) -> Self:
        if self._awaits_start or not self._core.is_running:
            self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    @property
    def step_num(self) -> int:
        """How often `step` has been called."""
        return self._core.step_number

    @property
    def current_action(self) -> ProfilerAction:
        """What the schedule asks of the step under way."""
        return ProfilerAction(self._core.action)

    @property
    def folder(self) -> str | None:
        """Where the last finished cycle is, or None."""
        recorded = self._core.folder
        return self._moved[1] if self._moved and self._moved[0] == recorded else os.fsdecode(recorded) or None

    def _finished_folder(self, op: str) -> str:
        if (folder := self.folder) is None:
            raise RuntimeError(
                f"{op}: no cycle has been recorded yet; call it after stop(), or in on_trace_ready"
            )
        return folder

    def _move_cycle(self, parent: str | None, worker: str | None) -> None:
        source = self._finished_folder("tensorboard_trace_handler")
        old_parent, name = os.path.split(source)
        target = os.path.join(
            parent or old_parent, "_".join([worker, *name.split("_")[-4:]]) if worker else name
        )
        if os.path.lexists(target):
            return
        try:
            _core.make_folders(os.fsencode(os.path.dirname(target)))
            self._moved = (self._core.folder, shutil.move(source, target))
        except OSError as error:
            warn(f"the profile stays in '{source}': {error}")

    def add_metadata(self, key: str, value: str) -> None:
        """Stores text in profiler_metadata.json, for the cycle under way and later ones."""
        self._store("add_metadata", key, json.dumps(instance("add_metadata", "value", value, str)))

    def add_metadata_json(self, key: str, value: str) -> None:
        """The same for a value that is written in JSON."""
        op = "add_metadata_json"
        try:
            parsed = json.loads(instance(op, "value", value, str), parse_constant=_refuse_constant)
            text = json.dumps(parsed, allow_nan=False)
        except (ValueError, RecursionError) as error:
            raise bad_argument(op, "value", value, f"JSON ({error})") from None
        self._store(op, key, text)

    def _store(self, op: str, key: str, text: str) -> None:
        if len(text) > _MOST_METADATA_BYTES:
            raise bad_argument(op, "value", text, "at most 100 MiB")
        self._core.add_metadata_json(instance(op, "key", key, str).encode(errors="replace").decode(), text)

    def key_averages(
        self, group_by_input_shape: bool = False, group_by_stack_n: int = 0
    ) -> "_averages.EventList":
        """The last finished cycle's totals by operator; `.table()` prints them."""
        return _averages.key_averages(
            self._finished_folder("key_averages"), group_by_input_shape, group_by_stack_n
        )

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """Writes the last finished cycle's timeline for Perfetto."""
        _analysis.export_chrome_trace(self._finished_folder("export_chrome_trace"), path)


class profile(BaseProfiler):
    """Records ops, cells and kernels: within `with`, or from `start()` to `stop()`.

    `schedule` chooses among the steps that `step()` ends, and `on_trace_ready` is given this object after
    each cycle. `keep_last` (seconds) and `storage_limit` (bytes) delete a cycle's oldest events.
    docs/profiling.md describes every option.
    """

    def __init__(
        self,
        activities: Iterable[Any] | None = None,
        with_stack: bool = False,
        profile_memory: bool = False,
        data_process: bool = False,
        parallel_strategy: bool = False,
        start_profile: bool = True,
        hbm_ddr: bool = False,
        pcie: bool = False,
        sync_enable: bool = True,
        record_shapes: bool = False,
        schedule: Schedule | None = None,
        on_trace_ready: Handler | None = None,
        experimental_config: _ExperimentalConfig | None = None,
        *,
        with_flops: bool = False,
        with_modules: bool = False,
        keep_last: float | None = None,
        storage_limit: int | None = None,
    ) -> None:
        values = {name: value for name, value in locals().items() if name in Options.__dataclass_fields__}
        if experimental_config is not None:
            values |= vars(
                instance("profile", "experimental_config", experimental_config, _ExperimentalConfig)
            )
        super().__init__("profile", Options.from_names("profile", values), schedule, on_trace_ready)


class Profiler(BaseProfiler):
    """MindSpore's older interface. It takes the options of `profile` and `_ExperimentalConfig` flat."""

    def __init__(
        self,
        *,
        output_path: str | os.PathLike[str] | None = None,
        schedule: Schedule | None = None,
        on_trace_ready: Handler | None = None,
        **options: Any,
    ) -> None:
        self._unhandled: list[str] = []
        folder = None if output_path is None else path_of("Profiler", "output_path", output_path)
        super().__init__(
            "Profiler", Options.from_names("Profiler", options), schedule, on_trace_ready, folder
        )
        self._awaits_start = False  # Its users expect what has run since to be in the profile.

    def _cycle_ended(self) -> None:
        if self._on_trace_ready is None and not self._core.cycle_is_empty:
            self._unhandled.append(self._finished_folder("Profiler"))
        super()._cycle_ended()

    def analyse(
        self,
        offline_path: str | os.PathLike[str] | None = None,
        pretty: bool = False,
        step_list: Iterable[int] | None = None,
        mode: str = "sync",
    ) -> None:
        """Stops, and writes the tables of every cycle that has none, or else of the last one again.

        In `step_list`, 1 is the first step that was recorded. `mode` "async" works on another thread.
        """
        one_of("analyse", "mode", mode, "sync", "async")
        instance("analyse", "pretty", pretty, bool)
        steps = _analysis.checked_steps(step_list) or None
        self.stop()
        if offline_path is not None:
            folders = [path_of("analyse", "offline_path", offline_path)]
        else:
            folders, self._unhandled = self._unhandled or ([self.folder] if self.folder else []), []
        for folder in folders:
            analyse_or_warn(folder, mode == "async", pretty=pretty, step_list=steps)

    @staticmethod
    def offline_analyse(
        path: str | os.PathLike[str],
        pretty: bool = False,
        step_list: Iterable[int] | None = None,
        data_simplification: bool | None = None,
    ) -> None:
        """The same as `analyse` of this module."""
        wait_for_analyses()
        _analysis.analyse(path, pretty=pretty, step_list=step_list, data_simplification=data_simplification)
