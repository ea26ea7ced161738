"""Analyses finished cycles, at once or in the background, without ever failing the job."""

import os
import shlex
import threading
from typing import TYPE_CHECKING, Any

from .._errors import bad_argument, encodable, instance
from ._analysis import analyse
from ._notices import warn

if TYPE_CHECKING:
    from ._profile import BaseProfiler

_background: threading.Thread | None = None


def path_of(op: str, arg: str, got: Any) -> str:
    """Absolute, since the job may change its working folder."""
    if not isinstance(got, str | bytes | os.PathLike):
        raise bad_argument(op, arg, got, "a path", TypeError)
    if not os.fspath(got) or "\0" in os.fsdecode(got):
        raise bad_argument(op, arg, got, "a folder's path")
    return os.path.abspath(os.path.expanduser(encodable(op, arg, os.fsdecode(got), os.fsencode)))


def analyse_or_warn(folder: str, in_background: bool = False, **options: Any) -> None:
    global _background

    def run(earlier: threading.Thread | None) -> None:
        # One at a time, so that analyses never take more of the job's CPUs than one would.
        if earlier is not None:
            earlier.join()
        try:
            analyse(folder, **options)
        except Exception as error:
            command = f"glassine analyze --in-place {shlex.quote(folder)}"
            warn(
                f"the profile could not be analysed: {error}. The capture is kept; to finish, run `{command}`"
            )

    # The interpreter waits at its exit only for threads that began before it.
    if in_background and threading.main_thread().is_alive():
        thread = threading.Thread(target=run, args=(_background,), name="glassine-analysis", daemon=False)
        try:
            thread.start()
        except RuntimeError:
            pass
        else:
            _background = thread
            return
    run(_background)


def wait_for_analyses() -> None:
    if _background is not None:
        _background.join()


class tensorboard_trace_handler:
    """An `on_trace_ready` that leaves each cycle in `<dir_name>/<worker_name>_<pid>_<time>_ascend_ms`.

    With `analyse_flag` it writes the tables there, and with `async_mode` does so on another thread.
    """

    def __init__(
        self,
        dir_name: str | os.PathLike[str] | None = None,
        worker_name: str | None = None,
        analyse_flag: bool = True,
        async_mode: bool = False,
    ) -> None:
        op = "tensorboard_trace_handler"
        self.dir_name = None if dir_name is None else path_of(op, "dir_name", dir_name)
        self.worker_name = None if worker_name is None else instance(op, "worker_name", worker_name, str)
        self.analyse_flag = instance(op, "analyse_flag", analyse_flag, bool)
        self.async_mode = instance(op, "async_mode", async_mode, bool)
        if worker_name is not None and (
            {"/", "\0"} & set(worker_name) or len(os.fsencode(worker_name)) > 218
        ):
            raise bad_argument(
                op, "worker_name", worker_name, "a file name of at most 218 bytes, without '/'"
            )

    def __call__(self, profiler: "BaseProfiler") -> None:
        if profiler._core.cycle_is_empty:
            return
        # Inside a handler of the user's, it is met only after the cycle was recorded.
        if profiler._on_trace_ready is not self:
            profiler._move_cycle(self.dir_name, self.worker_name)
        if self.analyse_flag:
            analyse_or_warn(profiler._finished_folder("tensorboard_trace_handler"), self.async_mode)
