"""Our profiler's schedule and its handler's calls against PyTorch's."""

import warnings

import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import glassine as gs

small = st.integers(0, 4)
arguments = st.fixed_dictionaries(
    {
        "wait": small,
        "warmup": small,
        "active": st.integers(1, 4),
        "repeat": small,
        "skip_first": small,
        "skip_first_wait": st.integers(0, 2),
    }
)


def quietly(function, *args, **kwargs):
    with warnings.catch_warnings(action="ignore"):
        return function(*args, **kwargs)


@settings(max_examples=500, derandomize=True, database=None, deadline=None)
@given(arguments, st.integers(0, 10**12))
def test_every_step_has_pytorchs_action(plan, far_step):
    ours, theirs = gs.profiler.schedule(**plan), quietly(torch.profiler.schedule, **plan)
    steps = [*range(60), far_step]
    assert [ours(step).value for step in steps] == [theirs(step).value for step in steps]


def history(module, plan, steps):
    """The actions, and the steps at which the handler is called."""
    events = []
    schedule = module.schedule(**plan)
    with module.profile(
        schedule=schedule, on_trace_ready=lambda p: events.append(("saved", p.step_num))
    ) as profiler:
        for _ in range(steps):
            events.append((profiler.current_action.value, profiler.step_num))
            profiler.step()
    return events


def test_the_handler_is_called_when_pytorchs_is(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    @settings(max_examples=80, derandomize=True, database=None, deadline=None)
    @given(arguments, st.integers(0, 20))
    def check(plan, steps):
        assert quietly(history, gs.profiler, plan, steps) == quietly(history, torch.profiler, plan, steps)

    check()
