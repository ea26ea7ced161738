/** @typedef {{ start: number, length: number, row: number, name: string, colour: string, text: string }} Bar */
/** @typedef {{ length: number, rows: Bar[][], labels: [number, string][], format?: (value: number) => string }} BarScene */

/**
 * A zoomable canvas of bars in rows, for the timeline and the flame graph. Each row is in order of start.
 * @param {string} label
 * @param {BarScene} scene
 */
function barCanvas(label, { length, rows, labels, format }) {
  const ROW = 20;
  const [LEFT, TOP] = [labels.length ? 150 : 0, format ? 22 : 0];
  const canvas = el("canvas", { tabindex: 0, role: "img", "aria-label": label, class: "bars" });
  const status = readout(
    "Click a bar for details, double-click to zoom to it. Ctrl and the wheel zoom; dragging pans. " +
      "Keys: arrows, Enter, + and −, A and D, 0.",
  );
  let [from, span] = [0, length];
  /** @type {Bar | undefined} */
  let chosen;
  const pixelsPerUnit = () => (canvas.clientWidth - LEFT) / span;

  /**
   * @param {CanvasRenderingContext2D} brush
   * @param {Bar[]} row
   * @param {(name: string) => string} paint
   */
  function drawRow(brush, row, paint) {
    const [scale, right] = [pixelsPerUnit(), canvas.clientWidth];
    for (const bar of row) {
      const x = Math.max(LEFT + (bar.start - from) * scale, LEFT);
      const width = Math.min(LEFT + (bar.start + bar.length - from) * scale, right) - x;
      if (width <= 0) continue;
      const y = TOP + bar.row * ROW;
      brush.fillStyle = paint(bar.colour);
      brush.fillRect(x, y, width > 4 ? width - 1 : Math.max(width, 0.4), ROW - 2);
      if (width < 28) continue;
      brush.fillStyle = paint("on-bar");
      let name = bar.name.slice(0, Math.floor(width / 5));
      while (name && brush.measureText(name).width > width - 8) name = name.slice(0, -2);
      brush.fillText(name === bar.name ? name : `${name.slice(0, -1)}…`, x + 4, y + ROW / 2);
    }
  }

  function draw() {
    const height = TOP + rows.length * ROW;
    const brush = brushFor(canvas, height);
    /** @type {Record<string, string>} */
    const known = {};
    const paint = (/** @type {string} */ name) => (known[name] ??= colour(name));
    const ticks = format ? roundTicks(from, from + span, Math.ceil(canvas.clientWidth / 160)) : [];
    ticks.forEach((tick, index) => {
      const x = LEFT + (tick - from) * pixelsPerUnit();
      brush.fillStyle = paint("rule");
      brush.fillRect(x, 0, 1, height);
      brush.fillStyle = paint("muted");
      // Far into a step, three digits would not tell the ticks apart.
      if (format)
        brush.fillText(index > 0 && from > span ? `+${format(tick - ticks[0])}` : format(tick), x + 4, 10);
    });
    for (const [row, text] of labels) {
      brush.fillStyle = paint("rule");
      brush.fillRect(0, TOP + row * ROW - 1, canvas.clientWidth, 1);
      brush.fillStyle = paint("text");
      brush.fillText(text, 0, TOP + (row + 0.5) * ROW, LEFT - 8);
    }
    for (const row of rows) drawRow(brush, row, paint);
    canvas.dataset.span = String(span);
    if (!chosen || chosen.start + chosen.length < from) return;
    const x = Math.max(LEFT + (chosen.start - from) * pixelsPerUnit(), LEFT);
    brush.strokeStyle = paint("text");
    brush.lineWidth = 2;
    brush.strokeRect(
      x,
      TOP + chosen.row * ROW,
      LEFT + (chosen.start + chosen.length - from) * pixelsPerUnit() - x,
      ROW - 2,
    );
  }

  /**
   * @param {number} newFrom
   * @param {number} newSpan
   */
  function show(newFrom, newSpan) {
    span = clamp(newSpan, Math.min(100, length), length);
    from = clamp(newFrom, 0, length - span);
    draw();
  }

  /**
   * @param {number} factor
   * @param {number} centre
   */
  function zoom(
    factor,
    centre = chosen ? clamp(chosen.start + chosen.length / 2, from, from + span) : from + span / 2,
  ) {
    show(centre - (centre - from) / factor, span / factor);
  }

  /** @param {Bar | undefined} bar */
  function choose(bar) {
    if (!bar) return;
    chosen = bar;
    status.textContent = bar.text;
    show(bar.start > from + span || bar.start + bar.length < from ? bar.start - span / 2 : from, span);
  }

  /**
   * @param {number} row
   * @param {number} place
   */
  function nearest(row, place) {
    const distance = (/** @type {Bar} */ bar) =>
      Math.max(bar.start - place, place - bar.start - bar.length, 0);
    return rows[row]?.length
      ? rows[row].reduce((best, bar) => (distance(bar) < distance(best) ? bar : best))
      : undefined;
  }

  /**
   * @param {number} down
   * @param {number} along
   */
  function move(down, along) {
    if (!chosen) return choose(nearest(0, from));
    if (along) return choose(rows[chosen.row][rows[chosen.row].indexOf(chosen) + along]);
    let row = chosen.row + down;
    while (rows[row]?.length === 0) row += down;
    choose(nearest(row, chosen.start + Math.min(chosen.length / 2, span / 1000)));
  }

  const placeOf = (/** @type {MouseEvent} */ event) => from + (event.offsetX - LEFT) / pixelsPerUnit();
  const fit = () => chosen && show(chosen.start - 0.02 * chosen.length, 1.04 * chosen.length);
  let dragged = 0;
  canvas.addEventListener("pointerdown", () => (dragged = 0));
  canvas.addEventListener("pointermove", (event) => {
    if (event.buttons !== 1) return;
    dragged += Math.abs(event.movementX);
    show(from - event.movementX / pixelsPerUnit(), span);
  });
  canvas.addEventListener(
    "click",
    (event) => dragged < 4 && choose(nearest(Math.floor((event.offsetY - TOP) / ROW), placeOf(event))),
  );
  canvas.addEventListener("dblclick", fit);
  canvas.addEventListener(
    "wheel",
    (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      zoom(Math.exp(-clamp(event.deltaY, -100, 100) / 200), placeOf(event));
    },
    { passive: false },
  );
  const [zoomIn, zoomOut, showAll] = [() => zoom(2), () => zoom(0.5), () => show(0, length)];
  onKeys(canvas, {
    ...{
      ArrowLeft: () => move(0, -1),
      ArrowRight: () => move(0, 1),
      ArrowUp: () => move(-1, 0),
      ArrowDown: () => move(1, 0),
    },
    ...{
      "+": zoomIn,
      "=": zoomIn,
      w: zoomIn,
      "-": zoomOut,
      s: zoomOut,
      0: showAll,
      Escape: showAll,
      Enter: fit,
    },
    ...{ a: () => show(from - span / 4, span), d: () => show(from + span / 4, span) },
  });
  keepDrawn(canvas, draw);
  return el(
    "div",
    {},
    el(
      "p",
      { class: "controls" },
      button("Zoom in", zoomIn),
      button("Zoom out", zoomOut),
      button("Show all", showAll),
    ),
    status,
    canvas,
  );
}
