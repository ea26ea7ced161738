"""Which steps are recorded."""

from .. import _core
from .._errors import bad_argument, counted
from ._choices import ProfilerAction


def _steps(arg: str, got: int, least: int = 0) -> int:
    if counted("schedule", arg, got, least) > 2**60:
        raise bad_argument("schedule", arg, got, "at most 2**60")
    return int(got)


class schedule:
    """After `skip_first` steps, cycles of `wait`, `warmup` and `active` steps; `repeat` 0 is for ever.

    With `skip_first_wait`, the first cycle does not wait. Calling it with a step, counted from 0, gives that
    step's action.
    """

    def __init__(
        self,
        wait: int,
        active: int,
        warmup: int = 0,
        repeat: int = 0,
        skip_first: int = 0,
        skip_first_wait: int = 0,
    ) -> None:
        self.wait = _steps("wait", wait)
        self.warmup = _steps("warmup", warmup)
        self.active = _steps("active", active, 1)
        self.repeat = _steps("repeat", repeat)
        self.skip_first = _steps("skip_first", skip_first)
        self.skip_first_wait = _steps(
            "skip_first_wait", 1 if skip_first_wait is True else skip_first_wait or 0
        )

    def _native(self) -> _core.Schedule:
        return _core.Schedule(
            self.wait, self.warmup, self.active, self.repeat, self.skip_first, self.skip_first_wait != 0
        )

    def __call__(self, step: int) -> ProfilerAction:
        return ProfilerAction(self._native().action(_steps("step", step)))

    def to_dict(self) -> dict[str, int]:
        """The arguments by name."""
        return dict(vars(self))

    def __repr__(self) -> str:
        return f"schedule({', '.join(f'{name}={value}' for name, value in vars(self).items())})"
