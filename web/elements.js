// Builds the page. Text always goes in as text nodes, so no name of a trace can become markup.

/**
 * @template {Element} Made
 * @param {Made} node
 * @param {Record<string, string | number>} attributes
 * @param {Child[]} children
 */
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  for (const child of children) if (child) node.append(child);
  return node;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number>} attributes
 * @param {...Child} children
 */
function el(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {...Child} children
 */
function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @param {string} title
 * @param {string} lead
 * @param {...Child} children
 */
function section(title, lead, ...children) {
  return el("section", {}, el("h2", {}, title), lead && el("p", { class: "lead" }, lead), ...children);
}

/**
 * What a view shows when the trace lacks its data.
 * @param {string} text
 */
function absent(text) {
  return el("p", { class: "absent" }, text);
}

/** @param {string[]} items */
function bullets(items) {
  return el("ul", {}, ...items.map((item) => el("li", {}, item)));
}

/**
 * @param {string} label
 * @param {() => void} action
 */
function button(label, action) {
  const made = el("button", { type: "button" }, label);
  made.addEventListener("click", action);
  return made;
}

/**
 * @param {string} label
 * @param {string[]} options
 * @param {(index: number) => void} choose
 * @param {number} chosen
 */
function chooser(label, options, choose, chosen = 0) {
  const select = el("select", {}, ...options.map((option) => el("option", {}, option)));
  select.selectedIndex = chosen;
  select.addEventListener("change", () => choose(select.selectedIndex));
  return el("label", {}, `${label} `, select);
}

/**
 * A line that tells of what the pointer or the keyboard is on.
 * @param {string} hint
 */
function readout(hint) {
  return el("p", { class: "readout", role: "status" }, hint);
}

/** @param {[string, string][]} facts Labels and values. */
function tiles(facts) {
  return el(
    "dl",
    { class: "tiles" },
    ...facts.map(([label, value]) => el("div", {}, el("dt", {}, label), el("dd", {}, value))),
  );
}

/** @param {string} key Of a cause. */
function swatch(key) {
  return el("span", { class: "swatch", style: `background: var(--${key})` });
}

/**
 * A colour of the present theme, for a canvas.
 * @param {string} name
 */
function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/**
 * Calls `draw` whenever the element's width or the theme changes.
 * @param {Element} element
 * @param {() => void} draw
 */
function keepDrawn(element, draw) {
  let width = 0;
  const redraw = () => element.clientWidth > 0 && draw();
  new ResizeObserver(() => {
    if (element.clientWidth !== width) requestAnimationFrame(redraw);
    width = element.clientWidth;
  }).observe(element);
  addEventListener("themechange", redraw);
}

/**
 * Sizes a canvas for the screen's pixels, and clears it.
 * @param {HTMLCanvasElement} canvas
 * @param {number} height
 */
function brushFor(canvas, height) {
  canvas.style.height = `${height}px`;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const brush = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  brush.scale(devicePixelRatio, devicePixelRatio);
  brush.font = "12px system-ui, sans-serif";
  brush.textBaseline = "middle";
  return brush;
}

/**
 * @param {HTMLElement | SVGElement} element
 * @param {Record<string, () => void>} actions By key.
 */
function onKeys(element, actions) {
  element.addEventListener("keydown", (event) => {
    const { key, ctrlKey, metaKey, altKey } = /** @type {KeyboardEvent} */ (event);
    if (!(key in actions) || ctrlKey || metaKey || altKey) return;
    event.preventDefault();
    actions[key]();
  });
}
