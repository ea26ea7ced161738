/**
 * A table that sorts by any column, and has a search box if it is long.
 * @template Row
 * @param {string} label
 * @param {Row[]} rows In the order to start with.
 * @param {Column<Row>[]} columns
 * @param {(row: Row) => string} hiddenText Is searched too.
 */
function table(label, rows, columns, hiddenText = () => "") {
  const PAGE = 25;
  let order = rows;
  let shown = PAGE;
  const body = el("tbody");
  const search = el("input", { type: "search", placeholder: "Search", "aria-label": `Search ${label}` });
  const tally = el("span", { role: "status" });
  const more = button("Show more", () => ((shown *= 4), draw()));

  /**
   * @param {Row} row
   * @param {Column<Row>} column
   */
  function cell(row, column) {
    const value = column.value(row);
    const text = value === null ? "–" : column.format ? column.format(Number(value)) : String(value);
    return el("td", column.format ? { class: "number" } : {}, column.show ? column.show(row) : text);
  }

  function draw() {
    const words = search.value.toLowerCase().split(/\s+/);
    const found = order.filter((row) => {
      const text = [hiddenText(row), ...columns.map((column) => column.value(row))].join(" ").toLowerCase();
      return words.every((word) => text.includes(word));
    });
    body.replaceChildren(
      ...found.slice(0, shown).map((row) => el("tr", {}, ...columns.map((column) => cell(row, column)))),
    );
    tally.textContent =
      rows.length > 8 ? `${count(Math.min(shown, found.length))} of ${count(found.length)} rows` : "";
    more.hidden = found.length <= shown;
  }

  const headers = columns.map((column) => {
    const header = el("th", { scope: "col", class: column.format ? "number" : "" });
    const sort = () => {
      const was = header.getAttribute("aria-sort");
      const falls = was ? was === "ascending" : Boolean(column.format);
      for (const other of headers) other.removeAttribute("aria-sort");
      header.setAttribute("aria-sort", falls ? "descending" : "ascending");
      order = [...rows].sort((a, b) => {
        const [x, y] = [column.value(a), column.value(b)];
        if (x === null || y === null) return Number(x === null) - Number(y === null);
        return (
          (falls ? -1 : 1) * (column.format ? Number(x) - Number(y) : String(x).localeCompare(String(y)))
        );
      });
      draw();
    };
    header.append(button(column.title, sort));
    return header;
  });
  search.addEventListener("input", draw);
  draw();
  const grid = el("table", { "aria-label": label }, el("thead", {}, el("tr", {}, ...headers)), body);
  return el(
    "div",
    { class: "table" },
    rows.length > 8 && search,
    el("div", { class: "scroll" }, grid),
    el("p", { class: "controls" }, tally, more),
  );
}

/**
 * A number with a bar behind it.
 * @param {string} text
 * @param {number} share
 * @param {string} key Of a colour.
 */
function meter(text, share, key = "accent") {
  const bar = el("span", { style: `width: ${100 * clamp(share, 0, 1)}%; background: var(--${key})` });
  return el("span", { class: "meter" }, text, el("span", { class: "track" }, bar));
}
