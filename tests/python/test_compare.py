"""`glassine compare`."""

import json
import random
from pathlib import Path

import pytest

import glassine as gs
from command_support import TRACES, glassine, needs_corpus, span, write_trace
from diagnosis_support import LOADER, busy_step, record_fault, run_op, wait

pytestmark = pytest.mark.usefixtures("empty_folder")


def write_run(path, gemms, load=1000, name="gemm", first=1, device="GPU"):
    """A step for each of the first kernel's durations; the rest of a step takes 2,020 us and the load."""
    events, ts = [], 0
    for number, gemm in enumerate(gemms, first):
        length = load + gemm + 2020
        events += [
            span(f"ProfilerStep#{number}", ts, length, "user_annotation"),
            span(LOADER, ts, load, "user_annotation"),
        ]
        events += run_op("aten::mm", ts + load, name, ts + load + 10, gemm)
        events += run_op("aten::relu", ts + load + 10, "relu", ts + load + 10 + gemm, 2000) + wait(
            ts + load + 20, gemm + 2000
        )
        ts += length
    return write_trace(path, events, deviceProperties=[{"id": 0, "name": device}])


def compare(base, new, *options, status=0):
    return json.loads(glassine("compare", base, new, "--json", *options, status=status).stdout)


def deltas(result):
    return [(cause["name"], cause["delta_ns"]) for cause in result["causes"]]


def test_causes_are_signed_sorted_and_add_up():
    result = compare(write_run("a.json", [6980] * 5), write_run("b.json", [9480] * 7, load=500))
    assert (result["format"], result["verdict"], result["step_ratio"]) == (1, "slower", 1.2)
    assert deltas(result) == [("gemm", 2_500_000), ("data loading", -500_000)]
    assert compare("b.json", "a.json")["verdict"] == "faster"


def test_the_tolerance_and_the_gate():
    base, new = write_run("a.json", [6980] * 5), write_run("b.json", [7380] * 5)
    assert compare(base, new, "--fail-over", "5%")["verdict"] == "same"
    assert compare(base, new, "--same-within", "3%")["verdict"] == "slower"
    assert compare(base, new, "--fail-over", "3%", status=1)["verdict"] == "slower"
    assert compare(new, base, "--fail-over", "3%")["verdict"] == "faster"
    for bad in ("5", "-1%", "x%"):
        assert "such as 5%" in glassine("compare", base, new, f"--fail-over={bad}", status=2).stderr


def test_noise_can_explain_a_difference_until_there_are_enough_steps():
    draw = random.Random(1).gauss

    def verdict(steps):
        runs = [
            write_run(f"{mean}.json", [round(draw(mean, 1500)) for _ in range(steps)])
            for mean in (7000, 8000)
        ]
        return compare(*runs)["verdict"]

    assert (verdict(3), verdict(200)) == ("same", "slower")


def write_cpu_run(path, steps):
    """Each step is a list of its operators' names and durations."""
    events, ts = [], 0
    for number, operators in enumerate(steps, 1):
        events.append(span(f"ProfilerStep#{number}", ts, sum(dur for _, dur in operators), "user_annotation"))
        for name, dur in operators:
            events.append(span(name, ts, dur))
            ts += dur
    return write_trace(path, events, glassine_cpus={"cpus": 2, "threads": 2, "cpu_set": "0-1"})


def test_a_cpus_slow_spell_is_no_regression_but_more_work_is():
    usual = [("aten::mm", 9000), ("aten::mm", 1000)]
    base = write_cpu_run("base.json", [usual] * 20)
    spell = write_cpu_run("spell.json", [usual] * 4 + [[("aten::mm", 10_800), ("aten::mm", 1200)]] * 16)
    result = compare(base, spell, "--fail-over", "5%")
    assert (result["verdict"], result["steady_ratio"], result["calm_ratio"]) == ("same", 1.16, 1)
    assert "record on a machine at rest" in result["reason"]
    assert compare(spell, base)["verdict"] == "same"

    another_kernel = [usual] * 4 + [[*usual, ("aten::erf", 2000)]] * 16
    one_size_slower = [[("aten::mm", 10_600), ("aten::mm", 1000)]] * 20
    for steps in (another_kernel, one_size_slower):
        result = compare(base, write_cpu_run("new.json", steps))
        assert (result["verdict"], result["calm_ratio"]) == ("slower", 1.16)


def test_the_interval_is_welchs():
    result = compare(write_run("a.json", [5980, 6980, 7980]), write_run("b.json", [7980, 8980, 9980]))
    # Each mean has a variance of 1/3 ms squared, and t is 2.776 for 4 degrees of freedom.
    assert (result["lowest_ratio"], result["highest_ratio"]) == pytest.approx(
        (1.2 - 0.2267, 1.2 + 0.2267), abs=1e-3
    )


def test_a_warm_up_step_neither_hides_nor_makes_a_verdict():
    base = write_run("a.json", [900_000] + [6980] * 5, first=0)
    assert compare(base, write_run("b.json", [700_000] + [7980] * 5, first=0))["verdict"] == "slower"
    assert compare(base, write_run("c.json", [2_000_000] + [6980] * 5, first=0))["verdict"] == "same"
    assert deltas(compare(base, "b.json", "--steps", "1-")) == [("gemm", 1_000_000)]


def test_other_devices_are_compared_by_operator():
    result = compare(
        write_run("a.json", [6980] * 3), write_run("b.json", [4980] * 3, name="Cijk_Alik", device="Other")
    )
    assert deltas(result) == [("aten::mm", -2_000_000)]


def test_other_frameworks_are_compared_by_kind_of_operator():
    result = compare(write_run("a.json", [6980] * 3), record_fault("glassine", "none", steps=3))
    (products,) = (cause for cause in result["causes"] if cause["name"] == "matmul")
    assert (products["base_ns"], products["new_ns"] > 0) == (6_980_000, True)


def test_memory_is_compared_at_the_peak():
    runs = [
        record_fault("glassine", fault, "--profile-memory", steps=4) for fault in ("none", "memory_growth")
    ]
    result = compare(*runs)
    assert (
        sum(change["delta_bytes"] for change in result["memory"])
        == result["new"]["peak_bytes"] - result["base"]["peak_bytes"]
    )
    assert {change["name"]: change["delta_bytes"] for change in result["memory"]}["add"] == 4 * (4 << 20)


@pytest.mark.parametrize(
    ("events", "words"), [(busy_step(0), "Only BASE marks steps"), ([], "Nothing in NEW")]
)
def test_unlike_recordings_are_incomparable_and_pass_no_gate(events, words):
    base, new = write_run("a.json", [6980] * 3), write_trace("b.json", events)
    result = compare(base, new)
    assert (result["verdict"], result["step_ratio"], result["causes"]) == ("incomparable", None, [])
    assert words in result["reason"]
    assert words in glassine("compare", base, new, "--fail-over", "5%", status=2).stderr


def test_text_markdown_and_python_say_the_same_and_keep_names_as_text():
    base, new = write_run("a.json", [6980] * 3, name="a|`b"), write_run("_b_.json", [8980] * 3, name="a|`b")
    text, markdown = (glassine("compare", base, new, *flags).stdout for flags in ([], ["--markdown"]))
    assert text.startswith("Verdict  slower: NEW's step takes 20.0% longer")
    assert max(map(len, text.splitlines())) <= 80
    assert "| `a\\|'b` | 6.98 ms | 8.98 ms | +2.00 ms |" in markdown
    assert "&#95;b&#95;.json" in markdown
    comparison = gs.profiler.compare(base, new)
    assert (repr(comparison), comparison.markdown(), comparison.details) == (
        text.strip(),
        markdown,
        compare(base, new),
    )
    assert gs.profiler.compare(base, new, same_within=0.3).verdict == "same"


def test_the_page_replaces_no_other_file():
    base = write_run("a.json", [6980] * 3)
    before = base.read_text()
    assert "would be overwritten" in glassine("compare", base, base, "--html", base, status=2).stderr
    assert Path(base).read_text() == before


@needs_corpus
def test_real_pairs():
    resnet, qwen = TRACES / "resnet50_dataloader_before_after", TRACES / "qwen_h100_vs_mi300"
    result = compare(resnet / "before", resnet / "after")
    assert (result["verdict"], round(result["step_ratio"], 2), result["causes"][0]["name"]) == (
        "faster",
        0.8,
        "data loading",
    )
    difference = result["new"]["mean_step_ns"] - result["base"]["mean_step_ns"]
    assert sum(delta for _, delta in deltas(result)) == pytest.approx(difference, abs=2)
    across = dict(deltas(compare(qwen / "h100", qwen / "mi300")))
    assert "aten::mm" in across
    assert not [name for name in across if name.startswith(("sm90_", "Cijk_"))]
    for base, new in [(resnet / "before", qwen / "h100"), (TRACES / "dlrm_8rank_v100", qwen / "h100")]:
        assert compare(base, new)["verdict"] == "incomparable"
