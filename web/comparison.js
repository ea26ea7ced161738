/** @param {Comparison} comparison */
function comparedSteps({ base, new: next }) {
  const MOST_POINTS = 600;
  const steps = Math.max(base.steps_ns.length, next.steps_ns.length);
  const high = 1.1 * largest([base, next].map((run) => largest(run.steps_ns.slice(run.warm_up_steps))));
  const across = {
    ticks: roundTicks(0, steps - 1, 10),
    place: (/** @type {number} */ index) => (index + 0.5) / steps,
    format: count,
    title: "Recorded step",
  };
  const chart = plot("Time of each step in both runs", across, linearAxis(high, duration));
  const stride = Math.ceil(steps / MOST_POINTS);
  for (const [run, key, label] of /** @type {const} */ ([
    [base, "muted", "BASE"],
    [next, "accent", "NEW"],
  ])) {
    /** @type {[number, number][]} */
    const points = [];
    for (let index = run.warm_up_steps; index < run.steps_ns.length; index += stride) {
      const some = run.steps_ns.slice(index, index + stride);
      points.push([index, sum(some) / some.length]);
    }
    chart.line(points, key);
    for (const [index, ns] of points)
      chart.add(
        svg("circle", {
          cx: chart.x(index),
          cy: chart.y(ns),
          r: steps > 60 ? 2 : 4,
          style: `fill: var(--${key})`,
        }),
        `${label}, step ${index}: ${duration(ns)}`,
      );
  }
  return el(
    "div",
    {},
    legend([
      ["muted", "BASE"],
      ["accent", "NEW"],
    ]),
    chart.element,
  );
}

/**
 * @param {string} title
 * @param {string} lead
 * @param {[string, number, number][]} rows A name, and its amounts in BASE and NEW.
 * @param {(value: number) => string} format
 */
function changes(title, lead, rows, format) {
  const most = largest(rows.map(([, before, after]) => Math.abs(after - before)));
  return (
    rows.length > 0 &&
    section(
      title,
      lead,
      table(title.toLowerCase(), rows, [
        {
          title: "Name",
          value: (row) => row[0],
          show: ([name]) => el("span", { title: name }, name.length > 140 ? `${name.slice(0, 139)}…` : name),
        },
        { title: "BASE", value: (row) => row[1], format },
        { title: "NEW", value: (row) => row[2], format },
        {
          title: "Change",
          value: (row) => row[2] - row[1],
          format,
          show: ([, before, after]) =>
            meter(
              signed(format)(after - before),
              Math.abs(after - before) / most,
              after > before ? "worse" : "better",
            ),
        },
      ]),
    )
  );
}

/** @param {Comparison} comparison */
function comparisonView(comparison) {
  const times = (/** @type {TimeChange[]} */ list) =>
    list.map(
      (change) => /** @type {[string, number, number]} */ ([change.name, change.base_ns, change.new_ns]),
    );
  /** @type {[string, ComparedRun][]} */
  const runs = [
    ["BASE", comparison.base],
    ["NEW", comparison.new],
  ];
  return [
    section(
      "Verdict",
      "",
      el(
        "p",
        { class: `verdict ${comparison.verdict}` },
        el("strong", {}, comparison.verdict),
        ` ${comparison.reason}`,
      ),
      table("runs", runs, [
        { title: "Run", value: ([label]) => label },
        { title: "Path", value: ([, run]) => run.path },
        { title: "Source", value: ([, run]) => [run.producer, run.device].filter(Boolean).join(" on ") },
        { title: "Ranks", value: ([, run]) => run.ranks, format: count },
        { title: "Steps", value: ([, run]) => run.steps_ns.length, format: count },
        { title: "Mean step", value: ([, run]) => run.mean_step_ns, format: duration },
        { title: "Peak memory", value: ([, run]) => run.peak_bytes, format: size },
      ]),
      comparison.notes.length > 0 && el("div", { class: "notes" }, bullets(comparison.notes)),
    ),
    changes(
      "By cause",
      "The critical path, per step. The changes add up to the difference.",
      times(comparison.categories),
      duration,
    ),
    changes("By name", "The same time, by kernel or operator.", times(comparison.causes), duration),
    comparison.step_ratio !== null && section("Steps", "", comparedSteps(comparison)),
    changes(
      "Memory at the peak",
      "",
      comparison.memory.map((change) => [change.name, change.base_bytes, change.new_bytes]),
      size,
    ),
  ];
}
