"""The pages, in Chromium."""

import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import glassine as gs
from command_support import ASCEND, TRACES, glassine, needs_corpus, span, write_trace
from diagnosis_support import LOADER, busy_step, record_fault, stepped, write_job

pytestmark = pytest.mark.usefixtures("empty_folder")

VIEWS = [
    "Findings",
    "Steps",
    "Ranks",
    "Timeline",
    "Flame graph",
    "Kernels",
    "Roofline",
    "Memory",
    "Communication",
    "About",
]
HOSTILE = "</script><img src=x onerror=alert(1)><!--<script>&amp;"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )


@pytest.fixture
def page(browser):
    """It fails the test on any error, dialog or request."""
    context = browser.new_context(offline=True)
    made, problems = context.new_page(), []
    made.on("console", lambda message: problems.append(message.text))
    made.on("pageerror", lambda error: problems.append(error))
    made.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    made.on("request", lambda request: request.url.startswith("file:") or problems.append(request.url))
    yield made
    context.close()
    assert problems == []


def open_report(page, source):
    glassine("analyze", source, "-o", "out")
    page.goto(Path("out/report.html").resolve().as_uri())


def view(page, name):
    page.get_by_role("tab", name=name).click()
    return page.locator("[role=tabpanel]:visible")


# Works every control in the page itself, which is many times as quick as a call for each.
USE_EVERYTHING = """async (panel) => {
  const frame = () => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
  await frame();
  for (const select of panel.querySelectorAll("select")) {
    select.selectedIndex = select.length - 1;
    select.dispatchEvent(new Event("change"));
    await frame();
  }
  for (const button of panel.querySelectorAll("button")) button.click();
  for (const picture of panel.querySelectorAll("[tabindex='0']"))
    for (const key of "ArrowRight ArrowDown ArrowRight Enter d - ArrowUp ArrowLeft 0".split(" "))
      picture.dispatchEvent(new KeyboardEvent("keydown", { key }));
  const isPainted = [...panel.querySelectorAll("canvas")].every((canvas) =>
    canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean));
  return [isPainted, panel.innerHTML, panel.querySelector(".absent") !== null];
}"""


def empty_views(page):
    """Goes through every view, and returns those that have nothing to show."""
    assert page.get_by_role("tab").all_inner_texts() == VIEWS
    empty = []
    for name in VIEWS:
        is_painted, markup, is_empty = view(page, name).evaluate(USE_EVERYTHING)
        assert is_painted
        assert not re.search(r"\b(NaN|undefined|null|Infinity)\b", markup), name
        empty += [name] * is_empty
    return empty


def test_the_report_that_record_names(page):
    folder = record_fault("glassine", "copies", "--level", "1", "--profile-memory", "--with-stack")
    (report,) = folder.glob("PROF_*/report.html")
    page.goto(report.resolve().as_uri())
    expect(page.locator(".finding", has_text="The step waits for copies")).to_contain_text("faulty_job.py(")
    assert empty_views(page) == ["Ranks", "Communication"]


@needs_corpus
@pytest.mark.parametrize(
    ("source", "empty"),
    [
        (TRACES / "dlrm_8rank_v100", ["Memory"]),
        (TRACES / "qwen_h100_vs_mi300/h100", ["Findings", "Ranks", "Communication"]),
        (ASCEND / "pt271_pipeline_4rank", []),
        (ASCEND / "cluster_output_16rank", ["Timeline", "Flame graph", "Kernels", "Roofline", "Memory"]),
    ],
    ids=["gpu cluster", "gpu", "ascend", "tables only"],
)
def test_every_view_of_real_runs(page, source, empty):
    open_report(page, source)
    assert empty_views(page) == empty


def test_an_empty_trace_and_one_without_steps(page):
    open_report(page, write_trace("empty.json", []))
    assert empty_views(page) == VIEWS[:-1]
    open_report(page, write_trace("stepless.json", busy_step(0)))
    expect(view(page, "Findings")).to_contain_text("No steps are marked")
    assert "Timeline" not in empty_views(page)


def test_the_keyboard_alone_reaches_the_views_and_their_details(page):
    open_report(page, write_job([10_000, 14_000]))
    panel, press = page.locator("[role=tabpanel]:visible"), page.keyboard.press
    for key in ["Tab", "Tab", "ArrowRight", "ArrowRight", "Tab", "Tab", "ArrowDown", "ArrowDown"]:
        press(key)
    expect(panel.get_by_role("status").first).to_contain_text(
        "Rank 1, step 1: time outside communication 14.0 ms"
    )

    for key in ["Shift+Tab", "Shift+Tab", "ArrowRight", *["Tab"] * 5, "ArrowRight", "ArrowRight"]:
        press(key)
    expect(panel.get_by_role("status")).to_contain_text("computing: gemm — 14.0 ms")
    expect(panel.locator("canvas")).to_have_attribute("data-span", "14520000")
    press("+")
    expect(panel.locator("canvas")).to_have_attribute("data-span", "7260000")


def test_tables_sort_and_search_and_the_theme_follows_the_system(page):
    open_report(
        page,
        write_trace(
            "trace.json",
            stepped(lambda ts: busy_step(ts, 9000 + ts // 1000, f"k{ts // 10_000:02}"), 10_000, 40),
        ),
    )
    kernels = view(page, "Kernels").locator(".table").first
    names = kernels.locator("td:first-child")
    assert (names.count(), names.first.inner_text()) == (25, "k39")
    kernels.get_by_role("button", name="Name").click()
    expect(names.first).to_have_text("k00")
    kernels.get_by_role("searchbox").fill("K37")
    expect(names).to_have_text(["k37"])

    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(20, 23, 28)")
    page.get_by_role("button", name="Light").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
    expect(view(page, "About")).to_contain_text("glassine convert trace.json -o trace.json.gz")


def hostile_trace(path, dur):
    def step(ts):
        return [
            span(LOADER + "<b>", ts, 3000, "user_annotation"),
            *busy_step(ts + 3000, dur, HOSTILE, "aten::" + HOSTILE),
        ]

    return write_trace(path, stepped(step, dur + 3020), deviceProperties=[{"id": 0, "name": HOSTILE}])


def test_names_stay_text(page):
    open_report(page, hostile_trace("<i>'.json", 6980))
    empty_views(page)
    expect(page.locator(".tiles")).to_contain_text(HOSTILE)
    expect(view(page, "Kernels").get_by_title(HOSTILE)).to_be_visible()
    assert (page.locator("img, b, i").count(), page.locator("script").count()) == (0, 2)


def test_the_comparisons_page(page):
    glassine("compare", hostile_trace("a.json", 6980), hostile_trace("b.json", 8980), "--html", "page.html")
    page.goto(Path("page.html").resolve().as_uri())
    page.locator("main").evaluate(USE_EVERYTHING)
    expect(page.locator(".verdict")).to_contain_text("slower")
    expect(page.get_by_role("table", name="by name").get_by_role("row").nth(1)).to_contain_text(
        f"{HOSTILE}6.98 ms8.98 ms+2.00 ms"
    )


def test_a_notebook_shows_it_inline(page):
    diagnosis = gs.profiler.diagnose(hostile_trace("trace.json", 6980))
    page.set_content(diagnosis._repr_html_())
    frame = page.frame_locator("iframe")
    expect(frame.locator(".finding")).to_contain_text("The step waits for data")
    frame.get_by_role("tab", name="Kernels").click()
    expect(frame.get_by_title(HOSTILE)).to_be_visible()
    diagnosis.save("saved.html")
    assert Path("saved.html").read_text() == diagnosis.html()


def test_a_report_replaces_only_a_report():
    Path("out").mkdir()
    Path("out/report.html").write_text("mine")
    assert (
        "would be overwritten"
        in glassine("analyze", hostile_trace("trace.json", 6980), "-o", "out", status=2).stderr
    )
    assert Path("out/report.html").read_text() == "mine"
