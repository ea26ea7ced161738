/**
 * @param {RunReport} report
 * @param {PackedTimeline} timeline
 * @returns {BarScene}
 */
function timelineScene({ causes, names }, timeline) {
  const DEEPEST = 12;
  const spans = [];
  const depths = timeline.lanes.map(() => 1);
  for (let index = 0, start = 0; index < timeline.bars.length; index += 5) {
    const [gap, length, name, lane, packed] = timeline.bars.slice(index, index + 5);
    const depth = Math.floor(packed / causes.length);
    start += gap;
    if (depth >= DEEPEST) continue;
    depths[lane] = Math.max(depths[lane], depth + 1);
    spans.push({ start, length, lane, depth, name: names[name], cause: causes[packed % causes.length] });
  }
  const firstRows = depths.map((_, lane) => sum(depths.slice(0, lane)));
  /** @type {Bar[][]} */
  const rows = Array.from({ length: sum(depths) }, () => []);
  for (const { start, length, lane, depth, name, cause } of spans) {
    const row = firstRows[lane] + depth;
    const title = lane > 0 ? name : name ? `${cause.words}: ${name}` : cause.words;
    rows[row].push({
      start,
      length,
      row,
      name: name || title,
      colour: cause.key,
      text: `${title} — ${duration(length)}, from ${duration(start)}, on ${timeline.lanes[lane].toLowerCase()}`,
    });
  }
  return {
    length: Math.max(timeline.duration_ns, 1),
    rows,
    labels: timeline.lanes.map((name, lane) => [firstRows[lane], name]),
    format: duration,
  };
}

/** @param {RunReport} report */
function timelineView(report) {
  const { timelines } = report;
  if (timelines.length === 0) return [absent("The trace has only tables, and no events with times.")];
  const holder = el("div");
  const show = (/** @type {number} */ index) => {
    const scene = timelineScene(report, timelines[index]);
    const used = new Set(scene.rows.flat().map((bar) => bar.colour));
    const leftOut = timelines[index].left_out;
    holder.replaceChildren(
      barCanvas("Timeline of the step", scene),
      legend(report.causes.filter((cause) => used.has(cause.key)).map((cause) => [cause.key, cause.words])),
      el("p", { class: "lead" }, leftOut ? `The ${count(leftOut)} shortest spans are left out.` : ""),
    );
  };
  const titles = timelines.map((timeline, index) => {
    const place = index - timelines.findIndex((other) => other.rank === timeline.rank);
    const isOnly = timelines.filter((other) => other.rank === timeline.rank).length === 1;
    const step =
      timeline.step === null
        ? "the recording"
        : `step ${timeline.step}${isOnly ? "" : ([" (median)", " (slowest)"][place] ?? "")}`;
    return `${report.rank_count > 1 ? `rank ${timeline.rank}, ` : ""}${step}: ${duration(timeline.duration_ns)}`;
  });
  const slowRank = report.findings.find((finding) => finding.kind === "slow_rank")?.ranks[0];
  const first = Math.max(
    timelines.findIndex((timeline) => timeline.rank === slowRank),
    0,
  );
  show(first);
  return [
    section(
      "Timeline",
      "The top row is the critical path, drawn from the rows below it.",
      el("p", { class: "controls" }, chooser("Show", titles, show, first)),
      holder,
    ),
  ];
}

/** @typedef {{ name: string, ns: number, children: Map<number, FlameNode> }} FlameNode */

/** @param {RunReport} report */
function flameView(report) {
  if (report.flame.length === 0) return [absent("The trace has no kernels with times.")];
  /** @type {FlameNode} */
  const root = { name: "All kernels", ns: 0, children: new Map() };
  for (const { ns, path } of report.flame) {
    let node = root;
    node.ns += ns;
    for (const id of path) {
      const child = node.children.get(id) ?? { name: report.flame_names[id], ns: 0, children: new Map() };
      node.children.set(id, child);
      node = child;
      node.ns += ns;
    }
  }
  /** @type {Bar[][]} */
  const rows = [];
  /**
   * @param {FlameNode} node
   * @param {number} start
   * @param {number} row
   */
  const place = (node, start, row) => {
    const time = duration(node.ns / Math.max(report.rank_steps, 1)) + (report.has_steps ? " a step" : "");
    const text = `${node.name} — ${time}, ${percent(node.ns / root.ns)}`;
    (rows[row] ??= []).push({
      start,
      length: node.ns,
      row,
      name: node.name,
      colour: node.children.size ? `flame-${row % 2}` : "compute",
      text,
    });
    for (const child of [...node.children.values()].sort((a, b) => b.ns - a.ns)) {
      place(child, start, row + 1);
      start += child.ns;
    }
  };
  place(root, 0, 0);
  const lead = "Kernel time by module, operator and kernel. PyTorch records modules only with stacks.";
  return [
    section(
      "Flame graph",
      lead,
      barCanvas("Flame graph", { length: Math.max(root.ns, 1), rows, labels: [] }),
    ),
  ];
}
