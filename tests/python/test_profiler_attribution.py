"""From each kernel back to its ops, cell and line; compilations, memory, markers and the machine's limits."""

import asyncio
import gc
import inspect
import threading
import time
import weakref

import numpy as np
import pytest

import glassine as gs
from command_support import BINARIES, glassine, query, run
from glassine import nn
from glassine.profiler import _ExperimentalConfig, mstx, profile, record_function
from profiler_support import Block, Net, column, cycles, kernel_rows, python, rows, work

pytestmark = pytest.mark.usefixtures("empty_folder")


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    return first + next(i for i, line in enumerate(lines) if text in line)


def configured(**options):
    return profile(experimental_config=_ExperimentalConfig(**options))


def test_every_kernel_leads_to_its_cell_line_and_forward_op(mode):
    net = Net()
    step = mode(gs.value_and_grad(net, None, net.trainable_params()))
    x = gs.ops.ones((5, 8))
    step(x)
    with profile(with_stack=True) as profiler:
        step(x)
    folder = profiler.folder
    assert rows(folder, "SELECT name FROM kernels WHERE operator IS NULL OR source IS NULL") == []

    products = rows(
        folder, "SELECT module, forward_operator IS NULL, source FROM kernels WHERE type = 'matmul'"
    )
    paths = [f"net.blocks.{i}.mlp" for i in range(4)]
    assert [module for module, is_forward, _ in products if is_forward] == paths
    # Each has the weight's gradient, and all but the first the input's too.
    assert sorted(module for module, is_forward, _ in products if not is_forward) == sorted(paths + paths[1:])
    assert all(f"({line_of(Block.construct, 'self.mlp(x)')})" in source for _, _, source in products)
    assert set(column(folder, "SELECT forward_operator FROM kernels WHERE type = 'matmul'")) == {
        "dense",
        None,
    }

    tanhs = rows(folder, "SELECT module, source FROM kernel_operators WHERE operator = 'tanh'")
    assert [module for module, _ in tanhs] == [f"net.blocks.{i}" for i in range(4)]
    assert all(
        "profiler_support.py" in source and f"({line_of(Block.construct, 'tanh')})" in source
        for _, source in tanhs
    )


def test_a_fused_kernel_lists_all_its_ops():
    function = gs.jit(lambda x: gs.ops.exp(x * x + x))
    x = gs.ops.ones(4)
    with profile() as profiler:
        function(x)
    assert rows(profiler.folder, "SELECT operator, is_main FROM kernel_operators") == [
        ("mul", 0),
        ("add", 0),
        ("exp", 1),
    ]


def test_cells_are_named_by_the_programs_variables():
    class Sharing(nn.Cell):
        def __init__(self):
            super().__init__()
            self.left, self.right = Block(), Block()
            self.right.mlp = self.left.mlp

        def construct(self, x):
            return nn.ReLU()(self.right(self.left(x)))

    model, x = Sharing(), gs.ops.ones((2, 8))
    with profile() as profiler:
        model(x)
        model.left.mlp(x)
        nn.Tanh()(x)
    assert column(
        profiler.folder, "SELECT module FROM operators WHERE name IN ('dense', 'relu') OR module = 'Tanh'"
    ) == [
        "model.left.mlp",
        "model.right.mlp",
        "model.ReLU",
        "model.left.mlp",
        "Tanh",
    ]


def test_naming_keeps_nothing_alive():
    def call():
        net, x = Net(), gs.ops.ones((2, 8))
        net(x)
        references = weakref.ref(net), weakref.ref(x)
        del net, x
        return [reference() for reference in references]

    with profile(with_stack=True):
        assert call() == [None, None]


def test_compilations_give_their_reasons():
    @gs.jit
    def function(x, squash=gs.ops.tanh, axis=0):
        return squash(x * 3).sum(axis)

    x = gs.ops.ones((41, 43))
    with profile() as profiler:
        function(x)
        function(x)
        function(gs.ops.ones((47, 43)))
        function(x.astype(gs.float64))
        function(x, squash=gs.ops.sin)
        function(x, axis=1)
    reasons = column(profiler.folder, "SELECT reason FROM compilations WHERE name LIKE '%graph%'")
    assert reasons[:4] == [
        "first call: 3 ops, from mul to sum",
        "an input of op 1, mul, changed shape from [41, 43] to [47, 43]",
        "an input of op 1, mul, changed dtype from float32 to float64",
        "op 2 is sin where it was tanh",
    ]
    assert len(reasons) == 5
    assert reasons[4].startswith("op 3, sum, changed its constant arguments")
    assert "first use: cast of float32 [41, 43]" in column(profiler.folder, "SELECT reason FROM compilations")


def test_memory_follows_the_allocator():
    x = gs.ops.ones(1 << 18)
    gc.collect()
    with profile(profile_memory=True) as profiler:
        kept = gs.ops.exp(x)
        gs.ops.tanh(x)
        allocated = gs._core.memory_allocated()
    assert rows(profiler.folder, "SELECT operator, bytes, released_ns IS NULL FROM allocations") == [
        ("exp", kept.numel() * 4, 1),
        ("tanh", 1 << 20, 0),
    ]
    assert column(profiler.folder, "SELECT allocated_bytes FROM memory")[-1] == allocated


def test_levels_add_to_one_another():
    a = gs.ops.ones((512, 512))
    a @ a
    seen = {}
    for level in ("LevelNone", "Level0", "Level1", "Level2"):
        with configured(profiler_level=level) as profiler:
            mstx.mark("here")
            a @ a
        counts = (
            "markers",
            "kernels",
            "kernels WHERE roofline_share > 0",
            "api_totals WHERE name = 'run_graph'",
        )
        seen[level] = [column(profiler.folder, f"SELECT count(*) FROM {count}")[0] for count in counts]
    assert seen == {
        "LevelNone": [1, 0, 0, 0],
        "Level0": [0, 1, 0, 0],
        "Level1": [0, 1, 1, 0],
        "Level2": [0, 1, 1, 1],
    }
    ((flops, moved, rate, duration, bound),) = rows(
        profiler.folder, "SELECT flops, bytes, flops_per_s, duration_ns, bound FROM kernels"
    )
    assert (flops, moved, bound) == (2 * 512**3, 3 * 4 * 512**2, "compute")
    assert rate == pytest.approx(flops / duration * 1e9)


COUNTED = """
    x = gs.ops.ones(1 << 22)
    gs.runtime.set_num_threads(2)
    gs.ops.sin(x)
    config = _ExperimentalConfig(l2_cache=True)
    with profile(experimental_config=config, on_trace_ready=tensorboard_trace_handler("out")):
        before = time.process_time_ns()
        gs.ops.sin(x)
        print(time.process_time_ns() - before)
"""
SOFT_COUNTERS = str(BINARIES.parent / "lib/libglassine_test_soft_counters.so")


def test_counters_cover_all_of_a_kernels_threads():
    result = python("    import time" + COUNTED, LD_PRELOAD=SOFT_COUNTERS, OMP_WAIT_POLICY="passive")
    if "perf_event_open" in result.stderr:
        pytest.skip("this machine allows no perf_event_open at all")
    ((cycles, instructions, misses, references),) = rows(
        "out", "SELECT cycles, instructions, cache_misses, cache_references FROM kernels"
    )
    # Here they count CPU time, which the process's own clock also gives. One thread's would be half of it.
    assert [cycles, instructions, misses, references] == pytest.approx([int(result.stdout)] * 4, rel=0.3)


def test_without_counters_a_warning_says_why():
    result = python("    import time" + COUNTED, LD_PRELOAD=SOFT_COUNTERS, SOFT_COUNTERS_DENY="1")
    assert "perf_event_paranoid" in result.stderr
    assert rows("out", "SELECT name, cycles IS NULL FROM kernels") == [("sin", 1)]


def test_markers():
    @mstx.range
    def decorated():
        return 1

    @mstx.range("waiting", domain="io")
    async def waiting():
        await asyncio.sleep(0.02)

    with configured(mstx=True) as profiler:
        crossing = mstx.range_start("crossing", domain="io")
        with mstx.range("block"):
            thread = threading.Thread(target=mstx.range_end, args=(crossing,))
            thread.start()
            thread.join()
        mstx.mark("<b>=1+1, 'x'" + "模" * 400)
        assert decorated() == 1
        asyncio.run(waiting())
    found = rows(profiler.folder, "SELECT name, domain, is_range, duration_ns FROM markers")
    assert [row[:3] for row in found] == [
        ("crossing", "io", 1),
        ("block", "default", 1),
        ("<b>=1+1, 'x'" + "模" * ((1024 - 12) // 3), "default", 0),
        (decorated.__qualname__, "default", 1),
        ("waiting", "io", 1),
    ]
    assert found[-1][3] >= 20e6
    assert mstx.range_start("not recorded") == 0
    with pytest.raises(TypeError, match="'message'"):
        mstx.mark(5)


@pytest.mark.parametrize(
    ("include", "exclude", "kept"),
    [(None, None, "a b default"), (["a"], None, "a"), (None, ["a", "default"], "b"), (["a"], ["a"], "a")],
)
def test_domains_are_filtered(include, exclude, kept):
    with configured(mstx=True, mstx_domain_include=include, mstx_domain_exclude=exclude) as profiler:
        for domain in ("a", "b", "default"):
            mstx.range_end(mstx.range_start("range", None, domain))
    assert rows(profiler.folder, "SELECT domain, is_range FROM markers") == [
        (name, 1) for name in kept.split()
    ]


def test_a_stream_makes_a_range_hold_compiled_work():
    @gs.jit
    def function(x):
        with mstx.range("waits", stream=0):
            x = gs.ops.exp(x)
        with mstx.range("does not"):
            return gs.ops.sin(x)

    x = gs.ops.ones(3)
    with configured(mstx=True) as profiler:
        function(x)
    inside = "k.start_ns BETWEEN m.start_ns AND m.start_ns + m.duration_ns"
    assert rows(profiler.folder, f"SELECT m.name, k.name FROM markers m JOIN kernels k ON {inside}") == [
        ("waits", "exp")
    ]


def test_a_c_program_links_the_recorder_alone():
    program = BINARIES / "glassine_test_markers"
    assert "libglassine.so" not in run("ldd", program).stdout
    assert glassine("record", "-o", "out", "--", program).stdout == "1\n"
    assert query("out", "SELECT name, domain, is_range, step FROM markers") == [
        ("load", "io", 1, 0),
        ("decode", "default", 1, 0),
        ("half way", "io", 0, 0),
        (None, "default", 0, 0),
    ]


def test_record_function_holds_its_ops():
    with profile() as profiler:
        with record_function("block"):
            work(3)
        record_function("function")(work)(4)
    parents = """SELECT p.name FROM spans s JOIN spans p ON p.id = s.parent_id
                 WHERE s.name = 'exp' AND s.role = 'operator'"""
    assert column(profiler.folder, parents) == ["block", "function"]


@pytest.mark.parametrize(("threshold", "count"), [(None, 1), (60_000, 0)])
def test_garbage_collection_shows_up(threshold, count):
    with configured(gc_detect_threshold=threshold) as profiler:
        gc.collect()
    assert column(profiler.folder, "SELECT count(*) FROM spans WHERE name = 'GC generation 2'") == [count]


def test_the_host_and_the_datasets_queue_are_sampled():
    config = _ExperimentalConfig(host_sys=["cpu", "mem", "disk", "network", "osrt"])
    with profile(data_process=True, experimental_config=config) as profiler:
        for _ in gs.dataset.NumpySlicesDataset(np.arange(6)).batch(2):
            time.sleep(0.02)
    groups = set(column(profiler.folder, "SELECT name FROM counters"))
    assert {"cpu", "mem", "osrt", "dataset"} <= groups <= {"cpu", "mem", "disk", "network", "osrt", "dataset"}
    assert column(profiler.folder, "SELECT count(*) FROM counters WHERE name = 'dataset'") == [4]
    assert "GetNext" in str(rows(profiler.folder, "SELECT * FROM data_loading"))


def test_the_same_from_cpp():
    run(BINARIES / "glassine_test_profiled_model")
    kernels = kernel_rows(*cycles("profiles"))
    paths = ["SequentialCell.0", "SequentialCell.1.0", "SequentialCell.1.1"]
    assert [(row["Step Id"], row["Cell Path"]) for row in kernels] == [
        (step, path) for step in "234" for path in paths
    ]
    assert all(float(row["Roofline(%)"]) >= 0 for row in kernels)


def test_a_loops_variable_and_our_wrappers_name_no_cell():
    net, x = Net(), gs.ops.ones((2, 8))
    train = nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), nn.SGD(net.trainable_params()))
    with profile() as profiler:
        for block in net.blocks:
            block(x)
        train(x, gs.ops.ones(()))
    modules = column(profiler.folder, "SELECT module FROM operators WHERE name = 'dense'")
    assert modules == [f"net.blocks.{i}.mlp" for i in range(4)] * 2


def test_a_custom_gradient_leads_to_its_cell(mode):
    class Sine(nn.Cell):
        def construct(self, x):
            return gs.ops.sin(x)

        def bprop(self, x, out, dout):
            return (dout * gs.ops.cos(x),)

    sine, x = Sine(), gs.ops.ones(3)
    with profile() as profiler:
        mode(gs.grad(lambda x: sine(x).sum()))(x)
    assert rows(profiler.folder, "SELECT forward_operator, module FROM kernels WHERE name LIKE '%cos%'") == [
        ("bprop", "sine")
    ]
