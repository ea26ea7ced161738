"""The pool's figures, its cap, the block tracker and pluggable allocators."""

import csv
import ctypes
import gc
import shutil
import threading

import numpy as np
import pytest

import glassine as gs
from glassine import nn, ops, runtime
from support import BINARIES, run_python

MIB = 2**20
HEADER = (
    "start_time_stamp,end_time_stamp,device_addr,stream_id,pool_type,size,actual_peak_memory,file_name,"
    "line_num,type,producer_task,task_name,node_name,graph_name,user_tasks,last_user_task,python_stack"
)


def test_the_published_figures_and_their_table():
    table = run_python("""
        gs.runtime.set_memory("1GB", "1GB")
        a, b = gs.Tensor([[1.0, 2.0]]), gs.Tensor([[3.0, 4.0]])
        ops.add(a, b)
        stats = gs.runtime.memory_stats()
        common, persistent = stats.pop("common_mem_pool_stats"), stats.pop("persistent_mem_pool_stats")
        assert stats == {
            "total_reserved_memory": 1073741824,
            "total_allocated_memory": 1024,
            "total_idle_memory": 1073740800,
            "total_eager_free_memory": 0,
            "max_reserved_memory": 1073741824,
            "max_allocated_memory": 1536,
        }, stats
        assert (common["block_unit_size"], common["block_counts"]) == (1073741824, 1)
        assert [*common["blocks_info"].values()] == [{"block_stream_id": 0, "block_memory_size": 1073741824}]
        assert persistent.keys() == common.keys()
        print(gs.runtime.memory_summary())
    """)
    lines = table.split("\n")[:-2]
    assert {(line[0], len(line), line[-1]) for line in lines} == {("|", 47, "|")}
    assert lines[1][1:-1].strip() == "Memory summary"
    assert [tuple(line[2:-2].split(" | ")) for line in lines[3::2]] == [
        (label.ljust(20), size.ljust(20))
        for label, size in {
            "Metric": "Data",
            "Reserved memory": "  1024 MB",
            "Allocated memory": "  1024 B",
            "Idle memory": "  1023 MB",
            "Eager free memory": "     0 B",
            "Max reserved memory": "  1024 MB",
            "Max allocated memory": "  1536 B",
        }.items()
    ]


def test_peaks_start_again_from_the_present_and_idle_memory_goes_back():
    gc.collect()
    runtime.empty_cache()
    kept = ops.ones(MIB)
    runtime.reset_peak_memory_stats()
    allocated, reserved = runtime.memory_allocated(), runtime.memory_reserved()
    assert (runtime.max_memory_allocated(), runtime.max_memory_reserved()) == (allocated, reserved)
    gs.Tensor(np.ones(64 * MIB + 1, np.uint8))
    assert runtime.max_memory_allocated() >= allocated + 64 * MIB + 512
    assert runtime.memory_reserved() >= reserved + 64 * MIB
    runtime.reset_max_memory_allocated()
    assert runtime.max_memory_allocated() == runtime.memory_allocated() == allocated
    assert runtime.empty_cache() is None
    assert runtime.memory_reserved() <= reserved < runtime.max_memory_reserved()
    runtime.reset_max_memory_reserved()
    assert runtime.max_memory_reserved() <= reserved
    assert kept.sum().item() == MIB


def test_the_cap_holds_names_the_largest_tensors_and_lets_the_process_go_on():
    message = run_python("""
        gs.runtime.set_memory(max_size="0.125GB")
        table = ops.ones((4096, 4096))
        rows = [table[:256] * 2 for _ in range(10)]
        try:
            table + 1
        except MemoryError as error:
            print(error)
        del rows
        assert (table[:4000] + 1).max().item() == 2  # It fits only unrounded, and once the rows have merged.
        assert gs.runtime.max_memory_reserved() <= 2**27
    """)
    assert "cannot allocate 67108864 bytes (64.0 MiB) beside the 104 MiB that tensors hold" in message
    assert "the cap is 128 MiB" in message
    first, second = message.split("The largest live tensors:\n")[1].splitlines()[:2]
    assert first.split()[:5] == ["64.0", "MiB", "float32", "[4096,", "4096]"]
    assert second.strip().startswith("40.0 MiB  10 x float32 [256, 4096] from mul at <string>:6")


def test_a_compiled_step_that_runs_out_changes_nothing():
    run_python("""
        import pytest
        net = nn.SequentialCell(nn.Dense(8, 4096), nn.ReLU(), nn.Dense(4096, 1))
        step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), nn.SGD(net.trainable_params(), 1e-4))
        before = net[0].weight.tolist()
        gs.runtime.set_memory(max_size="0.01GB")
        with pytest.raises(MemoryError, match="max_size"):
            step(ops.ones((4096, 8)), ops.ones((4096, 1)))
        assert net[0].weight.tolist() == before
        step(ops.ones((4, 8)), ops.ones((4, 1)))
        assert net[0].weight.tolist() != before
    """)


def test_the_level_that_saves_memory_and_the_reserve():
    code = """
        import resource
        gs.runtime.set_memory("0.01GB", "0.01GB", optimize_level="{}")
        for rows in (64, 56, 48, 40, 32):
            ops.ones((rows, 2**18))
        print(gs.runtime.max_memory_reserved() >> 20)
        gs.runtime.empty_cache()
        resident = lambda: int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize()
        before = resident()
        gs.runtime.set_memory(huge_page_reserve_size="0.125GB")
        assert resident() - before > 120 << 20
    """
    assert int(run_python(code.format("O1"))) <= 64 + 11 < 128 < int(run_python(code.format("O0")))


@pytest.mark.parametrize(
    "options",
    [
        *({"init_size": size} for size in ("0GB", "2", "2MB", "-1GB", "1e3GB", "GB", "9" * 30 + "GB")),
        {"increase_size": "0.0GB"},
        {"max_size": "0GB"},
        {"optimize_level": "O2"},
        {"huge_page_reserve_size": "2GB", "max_size": "1GB"},
        {"max_size": "0.000001GB"},
    ],
)
def test_bad_settings_are_refused_by_name(options):
    kept = ops.ones(1000)
    with pytest.raises(ValueError, match=f"set_memory: argument '{next(iter(options))}'"):
        runtime.set_memory(**options)
    assert ops.ones(MIB).sum() > kept.sum()


def test_the_tracker_writes_what_a_replay_repeats(tmp_path):
    code = """
        import numpy
        a = gs.Tensor(numpy.ones(1000, "float32"))
        b = a + a
        with gs.runtime.StreamCtx(gs.runtime.Stream()):
            c = gs.jit(lambda x: x * x)(b)
        gs.runtime.synchronize()
        del b
        d = c[:10] - a[:10]
    """
    run_python(code, MS_ALLOC_CONF=f"memory_tracker:True, memory_tracker_path:{tmp_path}/new")
    path = tmp_path / "new" / "memory_block.csv"
    with path.open() as file:
        a, b, c, d = rows = list(csv.DictReader(file))
    assert ",".join(a) == HEADER
    assert [(row["size"], row["actual_peak_memory"], row["type"], row["line_num"]) for row in rows] == [
        ("4096", "4096", "PyNativeOutput", "5"),
        ("4096", "8192", "PyNativeOutput", "6"),
        ("4096", "12288", "GraphOutput", ""),
        ("512", "12288", "PyNativeOutput", "11"),
    ]
    assert (b["node_name"], c["graph_name"], b["stream_id"], c["stream_id"]) == ("add", "<lambda>", "0", "2")
    assert a["user_tasks"] == f"{{{b['producer_task']}-{d['producer_task']}}}"
    assert int(c["start_time_stamp"]) < int(b["end_time_stamp"]) < int(d["start_time_stamp"])

    gc.collect()
    runtime.reset_max_memory_allocated()
    before = runtime.memory_allocated()
    runtime.memory_replay(path)
    assert (runtime.max_memory_allocated(), runtime.memory_allocated()) == (before + 12288, before)


def blocks_file(folder, *rows):
    lines = [f"{start},{end},0x0,0,CPU,{size},{peak},,,Weight," for start, end, size, peak in rows]
    (folder / "blocks.csv").write_text("\n".join([HEADER, *lines]))
    return folder / "blocks.csv"


def test_a_replay_frees_what_has_ended_and_warns_of_another_peak(tmp_path):
    runtime.memory_replay(blocks_file(tmp_path, (1, 2, 512, 512), (2, 9, 1024, 1024), (3, 9, 1, 1536)))
    with pytest.warns(UserWarning, match="1 of 2 rows, first at line 3: 1536 bytes here, 1024 in the file"):
        runtime.memory_replay(blocks_file(tmp_path, (1, 3, 512, 512), (2, 9, 1024, 1024)))


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ((0, 9, 1, 1), "start_time_stamp is '0'"),
        ((6, 0, 1, 1), "end_time_stamp is '0'"),
        ((6, 9, 0, 1), "size is '0'"),
        ((6, 9, "many", 1), "size is 'many'"),
        ((6, 9, 1, 0), "actual_peak_memory is '0'"),
        ((4, 9, 1, 1), "start_time_stamp goes back from 5 to 4"),
        (("6,7\n", 9, 1, 1), "got 2 fields"),
    ],
)
def test_a_replay_names_the_bad_line(tmp_path, row, problem):
    with pytest.raises(ValueError, match=f"line 3: {problem}"):
        runtime.memory_replay(blocks_file(tmp_path, (5, 9, 512, 512), row))
    with pytest.raises(FileNotFoundError):
        runtime.memory_replay(tmp_path / "missing.csv")


class Library:
    """A copy of the test allocator, with counters of its own."""

    def __init__(self, path):
        self.path = shutil.copy(BINARIES.parent / "lib" / "libglassine_test_allocator.so", path)
        path.chmod(0o755)

    def pool(self, alloc="counting_alloc", free="counting_free"):
        return runtime.MemPool(runtime.PluggableAllocator(self.path, alloc, free))

    def __getitem__(self, counter):
        return ctypes.c_size_t.in_dll(ctypes.CDLL(self.path), counter).value


@pytest.fixture
def library(tmp_path):
    return Library(tmp_path / "allocator.so")


def test_a_real_allocator_serves_a_training_run(library):
    def train():
        gs.set_seed(0)
        net = nn.SequentialCell(nn.Dense(8, 256), nn.ReLU(), nn.Dense(256, 1))
        step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), nn.Adam(net.trainable_params(), 0.01))
        x = ops.randn(512, 8)
        return [step(x, x[:, :1].abs()).item() for _ in range(50)], net

    pool = library.pool()
    assert (
        pool.allocator.alloc_fn_ptr
        == ctypes.cast(ctypes.CDLL(library.path).counting_alloc, ctypes.c_void_p).value
    )
    assert pool.allocator.free_fn_ptr not in (0, pool.allocator.alloc_fn_ptr)
    with runtime.use_mem_pool(pool):
        losses, net = train()
    assert library["held_bytes"] > 512 * 256 * 4
    assert 0 < library["calls"] < 100  # Steps reuse its blocks.
    assert losses == train()[0]
    assert losses[-1] < losses[0] / 10
    del pool
    assert 0 < library["held_bytes"] < 512 * 256 * 4
    assert net(ops.ones((1, 8))).isfinite().item()
    del net
    gc.collect()
    assert library["held_bytes"] <= 4096  # Numbers that the interpreter keeps.


def test_pools_nest_end_with_an_exception_and_belong_to_one_thread(library, tmp_path):
    other = Library(tmp_path / "other.so")
    kept = []

    def served():
        before = library["held_bytes"], other["held_bytes"]
        kept.append(ops.ones(MIB))
        return library["held_bytes"] - before[0] >= 4 * MIB, other["held_bytes"] - before[1] >= 4 * MIB

    with runtime.use_mem_pool(library.pool()):
        with pytest.raises(KeyError), runtime.use_mem_pool(other.pool()):
            assert served() == (False, True)
            raise KeyError
        assert served() == (True, False)
        with runtime.StreamCtx(runtime.Stream()):
            assert served() == (True, False)
        thread = threading.Thread(target=lambda: kept.append(served()))
        thread.start()
        thread.join()
        assert kept.pop() == (False, False)
    assert served() == (False, False)
    assert [tensor.sum().item() for tensor in kept] == [MIB] * 5


def test_a_pool_serves_a_part_of_a_compiled_function_but_not_of_a_replay(library):
    def function(x):
        with runtime.use_mem_pool(library.pool()):
            y = x * 2
        return y, x * 3

    kept = gs.jit(function)(ops.ones(MIB))
    assert 4 * MIB <= library["held_bytes"] < sum(tensor.nbytes for tensor in kept)
    with pytest.raises(RuntimeError, match="around the call"):
        gs.jit(function, capture_mode="trace")(ops.ones(MIB))


def test_bad_allocators_are_named(library, tmp_path):
    with pytest.raises(OSError, match=r"missing\.so"):
        runtime.PluggableAllocator(tmp_path / "missing.so", "a", "b")
    with pytest.raises(ValueError, match="has no function 'release'"):
        library.pool(free="release")
    with runtime.use_mem_pool(library.pool("null_alloc")), pytest.raises(MemoryError, match="returned null"):
        ops.ones(3)
    with runtime.use_mem_pool(library.pool("odd_alloc", "odd_free")):
        with pytest.raises(RuntimeError, match=r"'odd_alloc' of .* returned misaligned memory"):
            ops.ones(3)
        assert library["held_bytes"] == 0
    library.path.chmod(0o757)
    with pytest.raises(OSError, match=r"other users can write it\. Run: chmod go-w"):
        library.pool()
    with pytest.raises(TypeError, match="allocator"):
        runtime.MemPool(None)
