"""Collectives between real ranks, and what happens when those disagree, stall or die."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest

import glassine as gs
from glassine import communication, ops
from mpi_support import launch, rank_command
from support import ROOT, run_python


@pytest.mark.parametrize("ranks", [1, 3])
def test_every_collective_and_its_gradient(ranks):
    done = launch(ranks, [sys.executable, ROOT / "tests/python/collective_cases.py"])
    assert done.stdout == f"passed on {ranks}\n" * ranks


def test_ranks_listen_on_the_loopback_alone_and_split_the_cores():
    code = """
        import socket
        assert [name for _, name in socket.if_nameindex() if name in ("lo", "eth0")] == ["lo"]
        gs.runtime.set_cpu_affinity(True)
        say([rank, gs.runtime.get_num_threads(), sorted(os.sched_getaffinity(0))])
    """
    cpus, threads = sorted(os.sched_getaffinity(0)), max(gs.runtime.get_num_threads() // 2, 1)
    half = len(cpus) // 2
    shares = [cpus[:half], cpus[half : 2 * half]] if half else [cpus, cpus]
    lines = sorted(launch(2, rank_command(code)).stdout.splitlines())
    assert lines == [str([rank, threads, shares[rank]]) for rank in (0, 1)]


WORLD = "of group 'mccl_world_group'"
DISAGREEMENTS = {
    "shape": (
        "f.barrier(); f.all_reduce(ops.ones((2, 3 + rank)))",
        *(f"calls all_reduce(sum) of float32 [2, {n}], collective 2 {WORLD}" for n in (3, 4)),
    ),
    "order, compiled": (
        "gs.jit(lambda x: [g(x) for g in (f.broadcast, f.all_reduce)[:: 1 - 2 * rank]][0])(ops.ones(2))",
        "calls broadcast of float32 [2] from rank 0, collective 1",
        "calls all_reduce(sum) of float32 [2], collective 1",
    ),
    "root, asynchronous": (
        "gs.runtime.set_cur_stream(gs.runtime.Stream());"
        "f.broadcast(ops.ones(1), rank); gs.runtime.synchronize()",
        "calls broadcast of float32 [1] from rank 0",
        "calls broadcast of float32 [1] from rank 1",
    ),
    "message": (
        "f.recv(ops.ones(3), 0) if rank else f.send(gs.Tensor([1, 2, 3]), 1)",
        "calls send of int64 [3] to rank 1 with tag 0",
        "calls receive of float32 [3] from rank 0 with tag 0",
    ),
    "no message": ("f.recv(ops.ones(3), 0) if rank else f.barrier()", "calls barrier", "calls receive"),
    "an early exit": ("rank and f.barrier()", "has left the job", "calls barrier, collective 1"),
}


@pytest.mark.parametrize("kind", DISAGREEMENTS)
def test_a_disagreement_names_both_ranks(kind):
    code, first, second = DISAGREEMENTS[kind]
    errors = launch(2, rank_command(code), fails=True).stderr
    message = re.search(r"RuntimeError: ranks disagree.*", errors)[0]
    assert f"rank 0 {first}" in message
    assert f"rank 1 {second}" in message


def test_split_sizes_must_match():
    errors = launch(2, rank_command("ops.AlltoAllV()(ops.ones(2), [1, 1], [1 + rank, 1])"), fails=True).stderr
    assert re.search(r"rank 1 (expects 8 and sends 4|sends 4 bytes to rank 0 and expects 8)", errors)


@pytest.mark.parametrize("stream", ["None", "gs.runtime.Stream()"])
def test_a_collective_that_a_failure_skips_is_not_paired_with_the_next(stream):
    code = f"""
        x = ops.ones(2)
        step = gs.jit(lambda i: f.all_reduce(ops.gather(f.all_reduce(x)[0], i, 0))[0])
        for index in (9 * rank, 0):
            try:
                with gs.runtime.StreamCtx({stream}):
                    say(step(gs.Tensor([index, 0])).tolist())
            except IndexError:
                pass
    """
    done = launch(2, rank_command(code), fails=True)
    assert done.stdout == ""
    assert re.search(r"rank 1 (has failed on its way there|never came to .*): gather: .* got 9", done.stderr)


def test_a_failing_rank_does_not_wait_for_its_queued_collective():
    code = """
        if rank == 0:
            time.sleep(900)
        f.all_reduce(ops.ones(1), async_op=True)
        raise KeyError("mine")
    """
    errors = launch(2, rank_command(code), fails=True).stderr
    assert "KeyError" in errors
    assert "has waited" not in errors


def test_a_stalled_rank_is_named_and_the_job_ends():
    code = """
        f.barrier()
        communication.set_timeout(0.5)
        if rank == 2:
            os.kill(os.getpid(), signal.SIGSTOP)
        f.all_reduce(ops.ones(4))
    """
    errors = launch(3, rank_command(code), fails=True).stderr
    assert re.search(r"has waited 0.5 s for .*2 in all_reduce\(sum\) of float32 \[4\], collective 2", errors)


def test_a_rank_that_never_joins_ends_the_job():
    code = """
        import os, time
        if os.environ["OMPI_COMM_WORLD_RANK"] == "1":
            time.sleep(600)
        gs.communication.init()
    """
    command = [sys.executable, "-c", "import glassine as gs\nif True:" + code]
    errors = launch(2, command, fails=True, GLASSINE_COLLECTIVE_TIMEOUT="1").stderr
    assert "rank 0 has waited 1 s for the other ranks in communication.init" in errors


def test_a_rank_may_work_on_alone_fork_and_leave_a_message_unread():
    code = """
        import pytest
        f.barrier()
        communication.set_timeout(0.2)
        if rank == 1:
            f.send(ops.ones(2**20), 0)
            communication.release()
            with pytest.raises(RuntimeError, match="has left its job"):
                f.barrier()
        elif os.fork() == 0:
            with pytest.raises(RuntimeError, match="a forked process is no rank"):
                f.barrier()
        else:
            time.sleep(0.6)
            say(os.wait()[1])
    """
    done = launch(2, rank_command(code))
    assert done.stdout == "0\n"
    assert "rank 0 never received rank 1's send of float32 [1048576]" in done.stderr


def test_bad_arguments_are_named():
    code = """
        import pytest
        x = ops.ones(3)
        communication.create_group("alone", [0])
        for call, words in [
            (lambda: f.all_reduce(x, "mean"), "'op'"),
            (lambda: f.all_reduce([1]), "'tensor'"),
            (lambda: f.all_reduce(x, group="other"), "given to create_group"),
            (lambda: f.all_reduce(x.astype(gs.complex64), "max"), "complex64"),
            (lambda: f.broadcast(x, 2), "'src'"),
            (lambda: ops.Broadcast(2)(x), "from 0 to 1"),
            (lambda: f.reduce_scatter_tensor(x), "2 ranks can share evenly"),
            (lambda: f.all_gather_into_tensor(x[0].broadcast_to((2**29,))), "less than 2 GiB"),
            (lambda: ops.AlltoAllV()(x, [1, 1], [1, 1]), "add up to"),
            (lambda: ops.AlltoAllV()(x, [3], [3]), "one for each rank"),
            (lambda: f.send(x, rank), "this rank"),
            (lambda: communication.create_group("g", [0, 0]), "different ranks from 0 to 1"),
            (lambda: communication.create_group("alone", [1]), "a new name"),
            (lambda: communication.destroy_group("hccl_world_group"), "the world"),
            (lambda: communication.set_timeout(0), "above 0"),
            (lambda: gs.set_auto_parallel_context(device_num=8), "the job's 2"),
            (lambda: gs.set_auto_parallel_context(parallel_mode="auto_parallel"), "data_parallel"),
            *[(lambda: f.barrier("alone"), "a group that rank 1 is in")] * rank,
        ]:
            with pytest.raises((ValueError, TypeError), match=words):
                call()
        assert f.all_reduce(x)[0].tolist() == [2] * 3

        net, swap = nn.Dense(1, 1), lambda x: ops.Send(0, 1 - rank)(x)
        for call in (lambda: gs.vjp(swap, x), lambda: gs.grad(lambda x: gs.recompute(swap, x))(x)):
            with pytest.raises(RuntimeError, match="twice"):
                call()
        rows = gs.dataset.NumpySlicesDataset((np.ones((2 + rank, 1, 1), "float32"),) * 2)
        early = gs.Model(net, nn.MSELoss(), nn.SGD(net.trainable_params()))
        gs.set_auto_parallel_context(parallel_mode="data_parallel")
        with pytest.raises(RuntimeError, match="would train alone"):
            early.train(1, rows)
        with pytest.raises(ValueError, match="as many batches on every rank"):
            gs.Model(net, nn.MSELoss(), nn.SGD(net.trainable_params())).train(1, rows)
    """
    launch(2, rank_command(code))


def test_outside_a_job():
    for call in (communication.get_rank, lambda: ops.AllReduce()(ops.ones(1))):
        with pytest.raises(RuntimeError, match=r"call communication\.init\(\) first"):
            call()
    assert "srun --mpi=pmix" in launch(1, rank_command(), fails=True, SLURM_STEP_NUM_TASKS="4").stderr
    assert (
        "a number of seconds"
        in launch(1, rank_command(), fails=True, GLASSINE_COLLECTIVE_TIMEOUT="1m").stderr
    )


def test_only_init_needs_the_module_and_only_a_trusted_one(tmp_path):
    package = tmp_path / "glassine"
    shutil.copytree(Path(gs.__file__).parent, package)
    code = """
        assert ops.ones(3).sum().item() == 3 and "libmpi" not in open("/proc/self/maps").read()
        try:
            gs.communication.init()
        except RuntimeError as error:
            print(error)
    """
    module = package / "libglassine_mpi.so"
    module.chmod(0o757)
    assert f"other users can write it. Run: chmod go-w {module}" in run_python(code, PYTHONPATH=tmp_path)
    module.unlink()
    assert "apt-get install libopenmpi-dev openmpi-bin" in run_python(code, PYTHONPATH=tmp_path)
