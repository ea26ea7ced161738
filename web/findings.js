/**
 * One bar whose parts are the causes.
 * @param {RunReport} report
 * @param {number[]} times
 */
function causeBar(report, times) {
  const parts = report.causes
    .map((cause, index) => ({ ...cause, ns: times[index], share: times[index] / report.step_ns }))
    .filter((part) => part.share >= 0.001)
    .sort((a, b) => b.ns - a.ns);
  const pieces = parts.map((part) =>
    el("span", { style: `width: ${100 * part.share}%; background: var(--${part.key})`, title: part.words }),
  );
  const labels = parts.map(
    (part) =>
      /** @type {[string, string]} */ ([
        part.key,
        `${part.words} ${duration(part.ns)} (${percent(part.share)})`,
      ]),
  );
  return el("div", {}, el("div", { class: "stack" }, ...pieces), legend(labels));
}

/**
 * @param {RunReport} report
 * @param {Finding} finding
 */
function findingCard(report, finding) {
  const unit = report.has_steps ? "a step" : "of the recording";
  const cost = finding.cost_ns > 0 ? `${finding.is_estimate ? "≈ " : ""}${duration(finding.cost_ns)}` : "–";
  const some = `${finding.ranks.length > 1 ? "ranks" : "rank"} ${finding.rank_text}`;
  const ranks = finding.ranks.length === report.rank_count ? "all ranks" : some;
  const tags = [
    finding.kind,
    `${finding.confidence} confidence`,
    ...(report.rank_count > 1 && finding.ranks.length ? [ranks] : []),
  ];
  const prediction =
    finding.predicted_step_ns === null
      ? ""
      : `${duration(finding.step_ns)} becomes ${duration(finding.predicted_step_ns)}.`;
  /**
   * @param {string} label
   * @param {Child} text
   */
  const line = (label, text) => (text ? [el("dt", {}, label), el("dd", {}, text)] : []);
  return el(
    "li",
    { class: "finding" },
    el(
      "div",
      { class: "cost" },
      el("strong", {}, cost),
      finding.cost_ns > 0 &&
        `${percent(finding.cost_ns / finding.step_ns)} ${report.has_steps ? "of " : ""}${unit}`,
    ),
    el(
      "div",
      {},
      el("h3", {}, finding.title, ...tags.map((tag) => el("span", { class: "tag" }, tag))),
      el(
        "dl",
        {},
        ...line("Evidence", finding.evidence),
        ...line("At", finding.source && el("code", {}, finding.source)),
        ...line("Try", finding.advice),
        ...line("Without it", prediction),
      ),
    ),
  );
}

/** @param {RunReport} report */
function findingsView(report) {
  const losses = report.warnings.filter((warning) => warning.is_loss);
  const idle = sum(report.idle_ns);
  const cards = report.findings.map((finding) => findingCard(report, finding));
  return [
    losses.length > 0 &&
      el(
        "div",
        { class: "loss" },
        el("strong", {}, "Events are missing, so totals may be too low."),
        bullets(losses.map((loss) => loss.message)),
      ),
    section(
      "Findings",
      cards.length > 1 ? "Costs can overlap, so they do not add up." : "",
      cards.length ? el("ol", { class: "findings" }, ...cards) : absent("No rule found anything to change."),
      report.notes.length > 0 && el("div", { class: "notes" }, bullets(report.notes)),
    ),
    report.step_ns > 0 &&
      section(
        "Critical path",
        "The chain of work that the run waited for. Only shortening this makes it faster.",
        causeBar(report, report.path_ns),
      ),
    idle > 0 &&
      section(
        `The device is idle for ${percent(idle / report.step_ns)} of the time`,
        "By what the host was doing then.",
        causeBar(report, report.idle_ns),
      ),
  ];
}

/** @param {RunReport} report */
function aboutView(report) {
  const step = report.timelines.find((timeline) => timeline.step !== null)?.step;
  const convert = `glassine convert ${report.quoted_path} -o trace.json.gz`;
  const leftOut = ["This page holds sums and samples, and not the trace's events.", ...report.left_out];
  return [
    section("What this page leaves out", "", bullets(leftOut)),
    section(
      "The whole trace, in Perfetto",
      "Write one repaired file, and open it at ui.perfetto.dev, which reads it in your browser.",
      el(
        "pre",
        {},
        step === undefined
          ? convert
          : `${convert}\n${convert} --steps ${step} --no-python   # A smaller one.`,
      ),
    ),
    report.warnings.length > 0 &&
      section(
        "Warnings",
        "",
        bullets(report.warnings.map((warning) => `${warning.code}: ${warning.message}`)),
      ),
  ];
}
