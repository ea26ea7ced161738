"""The critical path, idle gaps, the roofline and the memory peak, on worked examples and real traces."""

import math
import random

import pytest

from command_support import ASCEND, TRACES, events_of, kernel, needs_corpus, query, span, summary, write_trace
from diagnosis_support import LOADER, busy_step, causes, collective, run_op, stepped, wait

pytestmark = pytest.mark.usefixtures("empty_folder")


def test_a_host_that_waits_puts_the_kernel_on_the_path():
    assert causes(stepped(busy_step, 10_000)) == {"launch": 10, "compute": 9980, "synchronisation": 10}


def test_a_host_that_never_waits_is_the_path_and_explains_the_idle_device():
    def step(ts):
        return [
            span(LOADER, ts, 600, "user_annotation"),
            *run_op("aten::mm", ts + 700, "gemm", ts + 710, 50, op_dur=200),
        ]

    events = stepped(step, 1000)
    assert causes(events) == {"data_loading": 600, "dispatch": 200, "host_code": 200}
    assert causes(events, "idle_gaps") == {
        "data_loading": 600,
        "host_code": 200,
        "launch": 10,
        "dispatch": 140,
    }


def test_the_path_crosses_streams_and_skips_what_is_hidden():
    def step(ts):
        return [
            *run_op("aten::mm", ts, "gemm", ts + 10, 3000),
            *collective(ts + 10, ts + 3010, 5000),
            *run_op("aten::relu", ts + 20, "hidden", ts + 3010, 1000),
            *run_op("aten::add", ts + 30, "update", ts + 8010, 1980),
            *wait(ts + 40, 9960),
        ]

    assert causes(stepped(step, 10_000)) == {
        "launch": 10,
        "compute": 4980,
        "communication": 5000,
        "synchronisation": 10,
    }
    assert ("hidden",) not in query("trace.json", "SELECT name FROM critical_path")


def test_one_graph_launch_leads_to_all_its_kernels():
    def step(ts):
        launch = span("cudaGraphLaunch", ts, 20, "cuda_runtime", correlation=ts + 1)
        nodes = [kernel(f"node{index}", ts + 30 + 96 * index, 95, correlation=ts + 1) for index in range(10)]
        return [launch, *nodes, *wait(ts + 20, 980)]

    assert causes(stepped(step, 1000)) == {"launch": 39, "compute": 950, "synchronisation": 11}


def test_the_path_follows_the_backward_thread_and_only_a_collective_that_is_waited_for():
    def step(ts):
        return [
            span("aten::linear", ts, 100),
            span("aten::mm", ts + 110, 290, tid=101),
            span("gloo:all_reduce", ts + 150, 100, "user_annotation", tid=102),
            span("gloo:all_reduce", ts + 390, 510, "user_annotation", tid=102),
            span("aten::add_", ts + 920, 80),
        ]

    assert causes(stepped(step, 1000)) == {"compute": 470, "communication": 500, "host_code": 30}


@pytest.mark.parametrize("seed", range(12))
def test_the_parts_add_up_whatever_the_times_are(seed):
    draw = random.Random(seed).randrange
    events = [
        span(f"ProfilerStep#{step}", 900 * step + draw(200), draw(1000), "user_annotation")
        for step in range(4)
    ]
    for _ in range(60):
        made = [
            run_op("aten::mm", draw(4000), "k", draw(4000), draw(3) * draw(200), draw(3)),
            wait(draw(4000), draw(300)),
        ]
        events += [
            {**event, "tid": 100 + seed % 2 * draw(2)} if event["pid"] else event
            for event in made[draw(3) // 2]
        ]
    path = write_trace("trace.json", events)
    steps = query(path, "SELECT step, duration_ns FROM steps WHERE duration_ns > 0 ORDER BY 1")
    assert query(path, "SELECT step, sum(duration_ns) FROM critical_path GROUP BY 1") == steps
    assert all(0 <= finding["cost_ns"] <= finding["step_ns"] for finding in summary(path)["findings"])


@needs_corpus
@pytest.mark.parametrize(
    "path",
    [
        TRACES / "resnet50_dataloader_before_after/before",
        TRACES / "ddp_a100_collective_args",
        ASCEND / "pt_text_level1",
    ],
    ids=lambda path: path.name,
)
def test_real_steps_add_up_and_idle_time_is_what_no_kernel_covers(path):
    rows = query(
        path,
        """SELECT duration_ns, other_ns, p.total, i.total FROM steps
        JOIN (SELECT rank, step, sum(duration_ns) total FROM critical_path GROUP BY 1, 2) p USING (rank, step)
        JOIN (SELECT rank, step, sum(duration_ns) total FROM idle_gaps GROUP BY 1, 2) i USING (rank, step)""",
    )
    assert rows
    assert [row[2:] for row in rows] == [row[:2] for row in rows]


@needs_corpus
def test_a_wait_in_ascends_own_lane_leads_to_the_collective():
    # The step's one long call is a synchronisation of 98 ms, behind all-reduces of 106 ms.
    path = summary(ASCEND / "pt_text_level1")["diagnosis"][0]["critical_path_ns"]
    assert 95e6 < path["communication"] <= 106e6


def shaped(op, shapes, constants=None, dtype="c10::BFloat16"):
    arguments = {"Input Dims": shapes, "Input type": [dtype] * len(shapes)}
    return stepped(
        lambda ts: busy_step(
            ts, op=op, op_args=arguments | ({"Concrete Inputs": constants} if constants else {})
        ),
        10_000,
        1,
    )


CONVOLUTION = ["", "", "", "[2, 2]", "[3, 3]", "[1, 1]", "False", "[0, 0]", "1"]
IMAGES, FILTERS, MAPS, HEADS = [32, 3, 224, 224], [64, 3, 7, 7], [32, 64, 112, 112], [4, 8, 128, 64]


@pytest.mark.parametrize(
    ("op", "shapes", "constants", "flops", "elements"),
    [
        ("aten::mm", [[30, 40], [40, 50]], None, 120_000, 1200 + 2000 + 1500),
        ("aten::addmm", [[50], [30, 40], [40, 50], [], []], None, 121_500, 50 + 4700),
        ("aten::bmm", [[7, 30, 40], [7, 40, 50]], None, 840_000, 7 * 4700),
        # ResNet-50's first layer has 118,013,952 multiply-adds an image.
        (
            "aten::convolution",
            [IMAGES, FILTERS, []],
            CONVOLUTION,
            64 * 118_013_952,
            sum(map(math.prod, (IMAGES, FILTERS, MAPS))),
        ),
        (
            "aten::convolution_backward",
            [MAPS, IMAGES, FILTERS],
            ["", *CONVOLUTION, "[False, True, False]"],
            64 * 118_013_952,
            sum(map(math.prod, (IMAGES, FILTERS, MAPS))),
        ),
        (
            "aten::_scaled_dot_product_flash_attention",
            [HEADS] * 3,
            ["", "", "", "0.", "False"],
            4 * 32 * 128 * 128 * 64,
            4 * math.prod(HEADS),
        ),
        (
            "aten::_scaled_dot_product_flash_attention",
            [HEADS] * 3,
            ["", "", "", "0.", "True"],
            2 * 32 * 128 * 128 * 64,
            4 * math.prod(HEADS),
        ),
    ],
)
def test_flops_and_bytes_follow_from_the_shapes(op, shapes, constants, flops, elements):
    path = write_trace("trace.json", shaped(op, shapes, constants))
    assert query(path, "SELECT operator, flops, bytes, roofline_share FROM roofline") == [
        (op, flops, 2 * elements, None)
    ]


def test_a_convolution_without_its_strides_gets_no_figure():
    path = write_trace("trace.json", shaped("aten::convolution", [IMAGES, FILTERS, []]))
    assert query(path, "SELECT flops, bytes FROM roofline") == [(None, None)]


def test_utilisation_needs_a_peak_that_is_known_or_given():
    events = shaped("aten::mm", [[10_000, 10_000], [10_000, 7_800]])  # 1.56 TFLOP in 10 ms.

    def utilisation(device, *options):
        path = write_trace("trace.json", events, deviceProperties=[{"id": 0, "name": device}])
        return summary(path, *options)["diagnosis"][0]["flops_utilisation"]

    assert utilisation("NVIDIA A100-SXM4-40GB") == pytest.approx(156 / 312)
    assert utilisation("NVIDIA RTX A1000") is None
    assert utilisation("NVIDIA RTX A1000", "--peak-tflops", "200") == pytest.approx(156 / 200)


@needs_corpus
def test_a_real_models_products_are_all_counted():
    folder = TRACES / "qwen_h100_vs_mi300/h100"
    sizes = [
        event["args"]["Input Dims"]
        for event in events_of(next(folder.glob("*.gz")))
        if event.get("name") == "aten::mm"
    ]
    expected = sum(2 * rows * inner * columns for (rows, inner), (_, columns) in sizes)
    assert query(
        folder, "SELECT sum(flops), max(roofline_share) < 1 FROM roofline WHERE operator = 'aten::mm'"
    ) == [(expected, 1)]


def test_what_is_alive_at_the_peak_goes_by_operator_and_line():
    def allocation(ts, size, address, total):
        arguments = {
            "Bytes": size,
            "Addr": address,
            "Total Allocated": total,
            "Device Type": 1,
            "Device Id": 0,
        }
        return {"ph": "i", "name": "[memory]", "pid": 100, "tid": 100, "ts": ts, "args": arguments}

    events = [
        span("model.py(7): forward", 0, 50, "python_function"),
        span("torch/nn/modules/linear.py(125): forward", 1, 30, "python_function"),
        *(span("aten::linear", 2, 20), span("aten::empty", 3, 4), span("aten::relu", 60, 20)),
        *(allocation(4, 300, 1, 1300), allocation(10, 50, 2, 1350), allocation(12, -50, 2, 1300)),
        *(allocation(65, 200, 3, 1500), allocation(90, -300, 1, 1200)),
    ]
    assert query(write_trace("trace.json", events), "SELECT operator, source, bytes FROM memory_peak") == [
        ("aten::linear", "model.py(7): forward", 300),
        ("aten::relu", None, 200),
        (None, None, 1000),
    ]
