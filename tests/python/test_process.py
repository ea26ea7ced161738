"""The kernel cache on disk, and the runtime as a guest in a process."""

import os
import re
import subprocess

import pytest

from support import python_command, run, run_python

PROGRAM = """
    x = ops.arange(37.0)
    print([(x * 2).tanh().sum().item(), x.softmax()[-1].item(), (x.to(gs.float64) ** 1.5).amax().item()])
    print(gs.runtime.counters().kernels_compiled)
"""


def run_cached(folder):
    results, compiled = run_python(PROGRAM, GLASSINE_CACHE_DIR=folder).splitlines()
    return results, int(compiled)


@pytest.fixture
def filled(tmp_path):
    results, compiled = run_cached(tmp_path)
    files = sorted((tmp_path / "kernels").iterdir())
    assert len(files) == compiled > 5
    return results, files


def test_a_second_process_compiles_nothing(tmp_path, filled):
    assert run_cached(tmp_path) == (filled[0], 0)


def test_damaged_files_are_compiled_again_and_replaced(tmp_path, filled):
    results, files = filled
    flipped = bytearray(files[0].read_bytes())
    flipped[len(flipped) // 2] ^= 1
    files[0].write_bytes(flipped)
    files[1].write_bytes(files[1].read_bytes()[:-9])
    files[2].write_bytes(b"")
    files[3].write_bytes(files[5].read_bytes())  # Whole, but another kernel.
    files[4].unlink()
    os.mkfifo(files[4])
    files[5].chmod(0o666)  # Anyone could have written it.
    assert run_cached(tmp_path) == (results, 6)
    assert run_cached(tmp_path) == (results, 0)


def test_a_folder_that_others_can_write_is_refused_until_it_is_mended(tmp_path, filled):
    results, files = filled
    (tmp_path / "kernels").chmod(0o777)
    env = os.environ | {"GLASSINE_CACHE_DIR": str(tmp_path)}
    done = subprocess.run(python_command(PROGRAM), env=env, capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == [results, str(len(files))]
    (remedy,) = re.findall(r"other users can write it. Run: (.*)", done.stderr)
    subprocess.run(remedy, shell=True, check=True)
    assert run_cached(tmp_path) == (results, 0)


def test_an_unusable_cache_changes_no_result(tmp_path, filled):
    (tmp_path / "file").touch()
    for folder in (tmp_path / "file", "/proc/glassine"):
        assert run_cached(folder)[0] == filled[0]
    assert run_python(PROGRAM, GLASSINE_CACHE_DIR=None, XDG_CACHE_HOME=None, HOME=None).startswith(filled[0])


def test_processes_can_fill_the_cache_at_once(tmp_path, filled):
    folder = tmp_path / "raced"
    env = os.environ | {"GLASSINE_CACHE_DIR": str(folder)}
    racers = [
        subprocess.Popen(python_command(PROGRAM), env=env, stdout=subprocess.PIPE, text=True)
        for _ in range(4)
    ]
    assert [racer.communicate()[0].splitlines()[0] for racer in racers] == [filled[0]] * 4
    assert run_cached(folder) == (filled[0], 0)
    assert len(list((folder / "kernels").iterdir())) == len(filled[1])


def test_import_starts_no_thread_and_leaves_the_environment_alone():
    code = """
        import os, subprocess
        print(len(os.listdir("/proc/self/task")), "SPINCOUNT" in subprocess.getoutput("env"))
    """
    assert run_python(code, GOMP_SPINCOUNT=None) == "1 False\n"


@pytest.mark.parametrize(("chosen", "used"), [(None, 5000), (77, 77)])
def test_spinning_is_bounded_unless_the_user_chose(chosen, used):
    command = ["sh", "-c", '"$@" 2>&1', "sh", *python_command("")]
    assert f"GOMP_SPINCOUNT = '{used}'" in run(
        command, OMP_DISPLAY_ENV="verbose", GOMP_SPINCOUNT=chosen, OMP_WAIT_POLICY=None
    )


def test_the_thread_count_follows_the_affinity_mask_and_openmps_variable():
    code = "print(gs.runtime.get_num_threads())"
    one_processor = ["taskset", "-c", str(min(os.sched_getaffinity(0))), *python_command(code)]
    assert run(one_processor, OMP_NUM_THREADS=None) == "1\n"
    assert run_python(code, OMP_NUM_THREADS=3) == "3\n"


def test_a_forked_child_can_use_threads():
    code = """
        import os, signal
        gs.runtime.set_num_threads(2)
        x = ops.ones((500, 500))
        work = lambda: (x @ x + 1).amax().item()
        work()
        if (child := os.fork()) == 0:
            signal.alarm(60)
            os._exit(work() != 501)
        print(os.waitpid(child, 0)[1], work())
    """
    assert run_python(code) == "0 501.0\n"


def test_a_fork_while_another_thread_runs_a_graph():
    code = """
        import os, signal, threading
        w = ops.ones((300, 300))
        work = gs.jit(lambda: (w @ w).sum())
        work()
        threading.Thread(target=lambda: [work() for _ in iter(int, 1)], daemon=True).start()
        for _ in range(20):
            if (child := os.fork()) == 0:
                signal.alarm(30)
                os._exit(int(w.asnumpy().min() != 1))
            print(os.waitpid(child, 0)[1], end="")
    """
    assert run_python(code) == "0" * 20


def test_exit_while_a_daemon_thread_computes():
    code = """
        import threading
        started = threading.Event()
        def forever():
            x = ops.ones((200, 200))
            while True:
                gs.jit(lambda: (x @ x).exp())()
                started.set()
        threading.Thread(target=forever, daemon=True).start()
        print(started.wait())
    """
    for _ in range(5):
        assert run_python(code) == "True\n"


def test_running_out_of_memory_is_an_error_that_the_program_survives():
    code = """
        import resource
        gs.runtime.set_num_threads(1)
        ops.ones(2**20).sum().item()
        used = int(open("/proc/self/statm").read().split()[0]) * 4096
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**28, -1))
        held = []
        try:
            while True:
                held.append(ops.ones(2**22))
        except MemoryError as error:
            print(error)
        held.clear()
        print(ops.ones(2**25).sum().item())  # It fits only if the cached blocks are given back.
    """
    message, *_, total = run_python(code).splitlines()
    assert message.startswith("cannot allocate 16777216 bytes")
    assert float(total) == 2**25
