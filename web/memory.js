/** @param {RunReport} report */
function memoryView({ memory: { points, holders, device, rank, has_totals }, rank_count }) {
  if (points.length === 0) return [absent("The trace has no allocations. Record with profile_memory.")];
  const peak = points.reduce((most, point) => (point.allocated > most.allocated ? point : most));
  const high = 1.08 * Math.max(peak.allocated, largest(points.map((point) => point.reserved)));
  const stride = 2 ** Math.ceil(Math.log2(Math.max(high / 6, 1)));
  const ticks = Array.from({ length: Math.floor(high / stride) + 1 }, (_, index) => index * stride);
  const up = { ...linearAxis(high, size), ticks };
  const chart = plot("Memory over time", linearAxis(points[points.length - 1].ns, duration), up);
  /**
   * A level holds until the next point.
   * @param {"allocated" | "reserved"} key
   */
  const stairs = (key) =>
    points
      .filter((point) => point[key] !== null)
      .flatMap((point, index, known) =>
        [point, known[index + 1] ?? point].map(
          ({ ns }) => /** @type {[number, number]} */ ([ns, Math.max(point[key] ?? 0, 0)]),
        ),
      );
  /** @type {[string, string][]} */
  const entries = [["compute", "allocated"]];
  if (points.some((point) => point.reserved)) {
    chart.line(stairs("reserved"), "muted");
    entries.push(["muted", "reserved by the pool"]);
  }
  chart.line(stairs("allocated"), "compute");
  chart.add(
    svg("circle", { cx: chart.x(peak.ns), cy: chart.y(peak.allocated), r: 5, class: "dot" }),
    `The peak: ${size(peak.allocated)}, at ${duration(peak.ns)}`,
  );
  const whose = rank_count > 1 ? ` of rank ${rank}, which has the highest peak` : "";
  const caveat = has_totals ? "" : " The trace has no totals, so this counts from the start of the recording.";
  const lead = `On ${device}${whose}.${caveat}`;
  const most = largest(holders.map((holder) => holder.bytes));
  return [
    section(`Memory peaks at ${size(peak.allocated)}`, lead, legend(entries), chart.element),
    section(
      "Alive at the peak",
      "",
      table("allocations", holders, [
        {
          title: "Operator",
          value: (holder) => holder.op || "Allocated before the recording, or by no known operator",
        },
        { title: "Line", value: (holder) => holder.source || null },
        { title: "Blocks", value: (holder) => holder.blocks, format: count },
        {
          title: "Size",
          value: (holder) => holder.bytes,
          format: size,
          show: (holder) => meter(size(holder.bytes), holder.bytes / most),
        },
      ]),
    ),
  ];
}
