/**
 * @param {RunReport} report
 * @param {"path_ns" | "idle_ns"} key
 */
function stepChart(report, key) {
  const { steps, causes } = report;
  const totals = steps.map((step) => sum(step.path_ns));
  // A warm-up that dwarfs the other steps is drawn to a scale of its own.
  const steady = largest(totals.slice(report.warm_up && steps.length > 1 ? 1 : 0));
  const high = Math.min(largest(totals), 1.3 * steady) * 1.05;
  const slots = Math.max(steps.length, 8);
  const ticks = roundTicks(0, steps.length - 1, 12);
  const across = {
    ticks,
    place: (/** @type {number} */ index) => (index + 0.5) / slots,
    format: (/** @type {number} */ index) => String(steps[index].first ?? "all"),
    title: "Step",
  };
  const chart = plot("Time of each step, by cause", across, linearAxis(high, duration));
  const width = (chart.x(1) - chart.x(0)) * (steps.length > 100 ? 1 : 0.8);
  steps.forEach((step, index) => {
    const group = svg("g");
    const squeeze = Math.min(high / sum(step[key]), 1);
    let below = 0;
    step[key].forEach((ns, cause) => {
      const [top, bottom] = [chart.y(squeeze * (below + ns)), chart.y(squeeze * below)];
      const box = { x: chart.x(index) - width / 2, y: top, width, height: bottom - top };
      if (box.height > 0.05)
        group.append(svg("rect", { ...box, style: `fill: var(--${causes[cause].key})` }));
      below += ns;
    });
    if (below > high)
      group.append(
        svg("text", { x: chart.x(index) + width / 2 + 4, y: chart.y(high) + 10 }, `↑ ${duration(below)}`),
      );
    const parts = step[key]
      .map((ns, cause) => ({ ns, cause }))
      .filter(({ ns }) => ns > 0.005 * below)
      .sort((a, b) => b.ns - a.ns);
    chart.add(
      group,
      `${stepName(step)}, ${duration(below)}: ${parts.map(({ ns, cause }) => `${causes[cause].words} ${duration(ns)}`).join(", ")}`,
    );
  });
  const present = causes.filter((_, cause) => steps.some((step) => step[key][cause] > 0.002 * high));
  return el("div", {}, legend(present.map((cause) => [cause.key, cause.words])), chart.element);
}

/** @param {RunReport} report */
function stepsView(report) {
  if (report.steps.length === 0) return [absent("Nothing in this trace has a place in time.")];
  const holder = el("div", {}, stepChart(report, "path_ns"));
  const choose = (/** @type {number} */ index) =>
    holder.replaceChildren(stepChart(report, index ? "idle_ns" : "path_ns"));
  const most = largest(report.parts.map((part) => part.ns));
  return [
    section(
      "Steps over time",
      report.rank_count > 1 ? "Means over the ranks." : "",
      sum(report.idle_ns) > 0 &&
        el("p", { class: "controls" }, chooser("Show", ["Critical path", "The device's idle time"], choose)),
      holder,
    ),
    section(
      "What is on the critical path",
      "",
      table(
        "the critical path",
        report.parts.filter((part) => part.ns > 0),
        [
          {
            title: "Cause",
            value: (part) => report.causes[part.cause].words,
            show: (part) =>
              el(
                "span",
                { class: "whole" },
                swatch(report.causes[part.cause].key),
                report.causes[part.cause].words,
              ),
          },
          { title: "Name", value: (part) => part.name || null },
          { title: "Operator", value: (part) => part.op || null },
          { title: report.has_steps ? "Per step" : "Time", value: (part) => part.ns, format: duration },
          {
            title: "Share",
            value: (part) => part.ns,
            format: percent,
            show: (part) =>
              meter(percent(part.ns / report.step_ns), part.ns / most, report.causes[part.cause].key),
          },
        ],
      ),
    ),
  ];
}
