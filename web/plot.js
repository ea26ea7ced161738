/** @typedef {{ ticks: number[], place: (value: number) => number, format: (value: number) => string, title?: string }} Axis */

/**
 * Maps 0 to `high` onto 0 to 1.
 * @param {number} high
 * @param {(value: number) => string} format
 * @returns {Axis}
 */
function linearAxis(high, format) {
  return { ticks: roundTicks(0, high, 5), place: (value) => value / (high || 1), format };
}

/**
 * Covers the values with whole decades.
 * @param {number[]} values
 * @param {(value: number) => string} format
 * @returns {Axis}
 */
function logAxis(values, format) {
  const powers = values.map(Math.log10);
  const low = Math.floor(Math.min(...powers) - 0.05);
  const high = Math.ceil(Math.max(...powers) + 0.05);
  const ticks = Array.from({ length: high - low + 1 }, (_, index) => 10 ** (low + index));
  return { ticks, place: (value) => (Math.log10(value) - low) / (high - low), format };
}

/**
 * An SVG chart with a grid. The arrow keys and the pointer go from mark to mark.
 * @param {string} label
 * @param {Axis} across
 * @param {Axis} up
 */
function plot(label, across, up) {
  const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [1000, 320, 96, 976, 12, 280];
  const x = (/** @type {number} */ value) => LEFT + (RIGHT - LEFT) * across.place(value);
  const y = (/** @type {number} */ value) => BOTTOM - (BOTTOM - TOP) * up.place(value);
  const picture = svg("svg", {
    viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
    class: "plot",
    role: "img",
    "aria-label": label,
  });
  for (const tick of up.ticks) {
    picture.append(svg("line", { x1: LEFT, x2: RIGHT, y1: y(tick), y2: y(tick), class: "grid" }));
    picture.append(svg("text", { x: LEFT - 8, y: y(tick) + 4, "text-anchor": "end" }, up.format(tick)));
  }
  for (const tick of across.ticks)
    picture.append(svg("text", { x: x(tick), y: BOTTOM + 18, "text-anchor": "middle" }, across.format(tick)));
  if (across.title)
    picture.append(
      svg("text", { x: (LEFT + RIGHT) / 2, y: HEIGHT - 4, "text-anchor": "middle" }, across.title),
    );

  const status = readout("");
  /** @type {[SVGElement, string][]} */
  const marks = [];
  let current = -1;
  const select = (/** @type {number} */ index) => {
    marks[current]?.[0].classList.remove("chosen");
    current = clamp(index, 0, marks.length - 1);
    marks[current][0].classList.add("chosen");
    status.textContent = marks[current][1];
  };
  onKeys(picture, { ArrowRight: () => select(current + 1), ArrowLeft: () => select(current - 1) });
  return {
    x,
    y,
    element: el("div", {}, picture, status),
    /**
     * @param {[number, number][]} points
     * @param {string} key Of a colour.
     */
    line(points, key) {
      const placed = points.map(([a, b]) => `${x(a).toFixed(1)},${y(b).toFixed(1)}`).join(" ");
      picture.append(svg("polyline", { points: placed, style: `stroke: var(--${key})`, class: "line" }));
    },
    /**
     * @param {SVGElement} shape
     * @param {string} text What to say of it, if it can be chosen.
     */
    add(shape, text = "") {
      picture.append(shape);
      if (!text) return;
      const index = marks.push([shape, text]) - 1;
      shape.addEventListener("pointerenter", () => select(index));
      picture.setAttribute("tabindex", "0");
      status.textContent = "Point at a mark, or focus the chart and use the left and right arrows.";
    },
  };
}

/** @param {[string, string][]} entries The key of a colour, and its meaning. */
function legend(entries) {
  return el("p", { class: "legend" }, ...entries.map(([key, words]) => el("span", {}, swatch(key), words)));
}
