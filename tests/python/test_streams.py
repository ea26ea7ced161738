"""Streams and events as Python sees them. tests/cpp/runtime/stream_test.cpp has the tests of order."""

import os
import subprocess
import threading

import numpy as np
import pytest

import glassine as gs
from glassine import nn, ops, runtime
from glassine.communication.comm_func import CommHandle
from glassine.runtime import Event, Stream, StreamCtx
from support import python_command, run_python


def test_the_current_stream_nests_and_belongs_to_a_thread():
    first, second = Stream(), Stream(-1)
    seen = []
    with StreamCtx(first):
        with pytest.raises(KeyError), StreamCtx(second):
            assert runtime.current_stream() == second != first
            raise KeyError
        with StreamCtx(None):
            assert runtime.current_stream() == first
        thread = threading.Thread(target=lambda: seen.append(runtime.current_stream()))
        thread.start()
        thread.join()
    runtime.set_cur_stream(runtime.communication_stream())
    seen.append(runtime.current_stream())
    runtime.set_cur_stream(runtime.default_stream())
    assert seen == [runtime.current_stream(), runtime.communication_stream()]
    assert len({first, second, *seen, runtime.default_stream()}) == 4
    assert repr(second) == f"Stream(id={second.id}, priority=-1)"


@pytest.mark.parametrize(
    "call",
    [
        lambda: Stream("high"),
        lambda: Stream() == 0,
        lambda: Stream().wait_event(Stream()),
        lambda: Stream().wait_stream(Event()),
        lambda: Stream().record_event(1),
        lambda: Event(1),
        lambda: Event(blocking="yes"),
        lambda: Event().record(0),
        lambda: Event().wait(0),
        lambda: Event(True).elapsed_time(None),
        lambda: StreamCtx(0),
        lambda: CommHandle(0),
        lambda: CommHandle(exec_sync=1),
        lambda: runtime.set_cur_stream(None),
        lambda: runtime.dispatch_threads_num(1.0),
        lambda: runtime.set_cpu_affinity(1),
        lambda: runtime.set_cpu_affinity(True, "0-1"),
        lambda: runtime.set_cpu_affinity(True, [0]),
        lambda: runtime.set_cpu_affinity(True, None, ["main"]),
        lambda: runtime.set_cpu_affinity(True, None, {"main": 0}),
    ],
)
def test_wrong_types(call):
    with pytest.raises(TypeError, match="argument"):
        call()


@pytest.mark.parametrize("make", [Stream, runtime.default_stream])
def test_events_time_the_work_between_them(make):
    stream, start, end = make(), Event(True), Event(True, blocking=True)
    assert start.query()
    start.synchronize()
    with pytest.raises(RuntimeError, match="never recorded"):
        start.elapsed_time(end)
    with StreamCtx(stream):
        start.record()
        ops.ones((64, 64)).exp()
        assert stream.record_event(end) is end
    end.wait()
    assert start.elapsed_time(end) == -end.elapsed_time(start) > 0
    assert end.query()
    assert stream.query()
    with pytest.raises(RuntimeError, match="enable_timing"):
        start.elapsed_time(stream.record_event())


@pytest.mark.parametrize(
    "wrap", [lambda f: f, gs.jit, gs.jit(capture_mode="trace")], ids=["eager", "jit", "replay"]
)
def test_training_across_streams_equals_training_on_the_default(wrap):
    def train(streams):
        gs.set_seed(1)
        net = nn.SequentialCell(
            nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.Dropout(p=0.2), nn.Flatten(), nn.Dense(256, 1)
        )
        optimizer = nn.Adam(net.set_train().trainable_params(), 0.01)

        @wrap
        def step(x):
            loss, grads = gs.value_and_grad(lambda: net(x).square().mean(), None, optimizer.parameters)()
            with StreamCtx(streams[0]):
                optimizer(grads)
            return loss

        losses = []
        for i in range(12):
            with StreamCtx(streams[i % len(streams)]):
                losses.append(step(ops.randn(8, 1, 8, 8)))
        return [loss.item() for loss in losses]

    np.testing.assert_allclose(
        train([Stream(), Stream(), runtime.default_stream()]), train([None]), rtol=1e-4
    )


def test_shared_memory_is_never_touched_after_the_call(tmp_path):
    array = np.ones(4, np.float32)
    shared, big = gs.from_numpy(array), ops.ones((512, 512))
    with StreamCtx(Stream()):
        late = (big @ big)[0, :4]
        product = shared * late
        array[:] = 2
        shared += late
        assert array.tolist() == [514] * 4
        gs.save_checkpoint({"late": (big @ big).T[:2]}, tmp_path / "a.ckpt")
        assert (big @ big).asnumpy()[-1, -1] == (big @ big).long().tolist()[0][0] == 512
    assert product.tolist() == [512] * 4
    assert (gs.load_checkpoint(tmp_path / "a.ckpt")["late"] == 512).all()


@pytest.mark.parametrize("wait", ["stream", "event", "all", "handle", "tensor"])
def test_an_error_surfaces_at_the_next_wait_with_its_line(wait, mode):
    stream, pick = Stream(), mode(lambda x, i: ops.gather(x, i, 0))
    with StreamCtx(stream):
        bad = pick(ops.ones(3), gs.Tensor([7]))
    waits = {
        "stream": stream.synchronize,
        "event": stream.record_event().synchronize,
        "all": runtime.synchronize,
        "handle": CommHandle(CommHandle(exec_sync=True)).wait,
    }
    with pytest.raises(IndexError, match=rf"got 7.*test_streams\.py:\d+.*on stream {stream.id}"):
        waits.get(wait, bad.tolist)()
    runtime.synchronize()
    with pytest.raises(RuntimeError, match=r"has no value.*got 7"):
        bad + 1
    with StreamCtx(stream):
        assert pick(ops.ones(3), gs.Tensor([2])).item() == 1


@pytest.mark.parametrize(
    "setting", ["gs.runtime.launch_blocking()", "gs.set_context(pynative_synchronize=True)"]
)
def test_blocking_launches_fail_in_their_call(setting):
    run_python(f"""
        import pytest
        {setting}
        gs.runtime.set_cur_stream(gs.runtime.Stream())
        with pytest.raises(IndexError):
            ops.gather(ops.ones(3), gs.Tensor([7]), 0)
    """)


def test_queued_work_survives_a_fork_a_cap_and_the_exit():
    code = """
        import os
        gs.runtime.dispatch_threads_num(1)
        gs.runtime.set_memory(max_size="0.02GB")
        gs.runtime.set_cur_stream(gs.runtime.Stream())
        x = ops.ones((1024, 1024))
        for _ in range(200):
            x = x + 1
        if os.fork() == 0:
            os._exit(int((x + 1).min()))
        print(os.waitstatus_to_exitcode(os.wait()[1]))
        ops.gather(x.exp(), gs.Tensor([5000]), 0)
    """
    done = subprocess.run(python_command(code), capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout) == (0, "202\n"), done.stderr
    assert "work that nothing waited for has failed: gather" in done.stderr


def test_a_stream_keeps_few_batches_alive_and_fits_under_a_cap():
    run_python("""
        stream, big = gs.runtime.Stream(), ops.ones((1024, 1024))
        step = gs.jit(lambda x: ((x @ big).relu() @ big[:, :8]).sum())
        for cap, most in (("1024GB", 300 << 20), ("0.03GB", 31 << 20)):
            gs.runtime.set_memory("0.01GB", "0.01GB", cap)
            gs.runtime.reset_peak_memory_stats()
            for _ in range(100):
                batch = big * 0
                with gs.runtime.StreamCtx(stream):
                    loss = step(batch)
            assert loss.item() == 0 and gs.runtime.max_memory_allocated() < most
    """)


def test_dropped_streams_leave_no_threads():
    run_python("""
        import pathlib, time
        x = ops.ones(3)
        for _ in range(300):
            with gs.runtime.StreamCtx(gs.runtime.Stream()):
                x = x + 1
        assert x.tolist() == [301] * 3
        for _ in range(3000):
            if len(list(pathlib.Path("/proc/self/task").iterdir())) <= 2 * gs.runtime.get_num_threads():
                break
            time.sleep(0.01)
        else:
            raise AssertionError("threads are left")
    """)


CPUS = sorted(os.sched_getaffinity(0))
AFFINITIES = """
        import os, pathlib
        def cpus_of(name):
            tasks = pathlib.Path("/proc/self/task").iterdir()
            named = [task for task in tasks if (task / "comm").read_text().startswith(name)]
            return set().union(*(os.sched_getaffinity(int(task.name)) for task in named))
"""


@pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
def test_modules_are_bound_by_position():
    first, second = CPUS[:2]
    run_python(
        f"""{AFFINITIES}
        ops.ones((999, 999)).exp()
        positions = {{"main": [1, 7], "pynative": [0], "minddata": [0]}}
        gs.runtime.set_cpu_affinity(True, ["{first}-{first}", "{second}-{second}"], positions)
        streams = gs.runtime.Stream(), gs.runtime.communication_stream()
        for stream in streams:
            with gs.runtime.StreamCtx(stream):
                ops.ones(3).tolist()
        assert os.sched_getaffinity(0) == {{{second}}} and gs.runtime.get_num_threads() == 1
        assert (cpus_of("stream"), cpus_of("communication")) == ({{{first}}}, {{{first}, {second}}})
        rows = gs.dataset.GeneratorDataset(lambda: ((max(os.sched_getaffinity(0)),) for _ in "ab"), ["cpu"])
        assert [cpu.item() for (cpu,) in rows] == [{first}] * 2
    """,
        OMP_NUM_THREADS=None,
    )


@pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
def test_local_ranks_split_the_cpus():
    code = "import os\ngs.runtime.set_cpu_affinity(True)\nprint(sorted(os.sched_getaffinity(0)))"
    half = len(CPUS) // 2
    for rank in (0, 1):
        cpus = run_python(code, OMPI_COMM_WORLD_LOCAL_RANK=rank, OMPI_COMM_WORLD_LOCAL_SIZE=2)
        assert cpus.strip() == str(CPUS[rank * half : (rank + 1) * half])


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ((["3-1"],), ValueError),
        ((["a-b"],), ValueError),
        ((None, {"main": [-1]}), ValueError),
        ((None, {"mine": [0]}), ValueError),
        ((["0-999999999"],), RuntimeError),
    ],
)
def test_bad_affinities_bind_nothing(arguments, error):
    with pytest.raises(error, match="set_cpu_affinity: argument"):
        runtime.set_cpu_affinity(True, *arguments)
    runtime.set_cpu_affinity(False, [f"{CPUS[0]}"])
    assert sorted(os.sched_getaffinity(0)) == CPUS
