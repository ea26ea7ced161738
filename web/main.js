// Runs last, and lays out the page.

function themeButton() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const set = (/** @type {boolean} */ isDark) => {
    document.documentElement.dataset.theme = isDark ? "dark" : "light";
    toggle.textContent = isDark ? "Light" : "Dark";
    dispatchEvent(new Event("themechange"));
  };
  const toggle = button("", () => set(document.documentElement.dataset.theme !== "dark"));
  system.addEventListener("change", () => set(system.matches));
  set(system.matches);
  return toggle;
}

/**
 * @param {string} title
 * @param {string} subject
 */
function heading(title, subject) {
  document.title = `${title}: ${subject}`;
  return el(
    "header",
    {},
    el("div", {}, el("h1", {}, title), el("p", { class: "subject" }, subject)),
    themeButton(),
  );
}

/**
 * Each view is built when it is first shown.
 * @param {[string, () => Child[]][]} views
 */
function tabbed(views) {
  const slugs = views.map(([name]) => name.toLowerCase().replace(" ", "-"));
  const panels = slugs.map((slug) =>
    el("div", { role: "tabpanel", id: `${slug}-panel`, "aria-labelledby": `${slug}-tab` }),
  );
  const tabs = views.map(([name], index) =>
    filled(
      button(name, () => visit(index)),
      { role: "tab", id: `${slugs[index]}-tab`, "aria-controls": panels[index].id },
      [],
    ),
  );
  let current = 0;

  /** @param {number} chosen */
  function show(chosen) {
    current = chosen;
    tabs.forEach((tab, index) =>
      filled(tab, { "aria-selected": String(index === chosen), tabindex: index === chosen ? 0 : -1 }, []),
    );
    panels.forEach((panel, index) => (panel.hidden = index !== chosen));
    if (!panels[chosen].hasChildNodes()) filled(panels[chosen], {}, views[chosen][1]());
  }

  /** @param {number} index */
  function visit(index) {
    show((index + views.length) % views.length);
    tabs[current].focus();
    // A notebook's frame has no address of its own.
    if (window === top) history.replaceState(null, "", `#${slugs[current]}`);
  }

  const list = el("div", { role: "tablist", "aria-label": "Views" }, ...tabs);
  onKeys(list, {
    ArrowRight: () => visit(current + 1),
    ArrowLeft: () => visit(current - 1),
    Home: () => visit(0),
    End: () => visit(-1),
  });
  const followAddress = () => show(Math.max(slugs.indexOf(location.hash.slice(1)), 0));
  addEventListener("hashchange", followAddress);
  followAddress();
  return [el("nav", {}, list), el("main", {}, ...panels)];
}

/** @param {RunReport} report */
function reportPage(report) {
  /** @type {[string, string][]} */
  const facts = [["Source", [report.producer, report.device].filter(Boolean).join(" on ")]];
  if (report.step_ns > 0)
    facts.unshift([report.has_steps ? "Mean step" : "Recording", duration(report.step_ns)]);
  if (report.has_steps) facts.push(["Steps", count(report.step_count)]);
  if (report.rank_count > 1) facts.push(["Ranks", count(report.rank_count)]);
  if (report.utilisation !== null) facts.push(["FLOPs utilisation", percent(report.utilisation)]);
  if (report.memory.has_totals)
    facts.push(["Peak memory", size(largest(report.memory.points.map((point) => point.allocated)))]);
  const views = {
    Findings: findingsView,
    Steps: stepsView,
    Ranks: ranksView,
    Timeline: timelineView,
    "Flame graph": flameView,
    Kernels: kernelsView,
    Roofline: rooflineView,
    Memory: memoryView,
    Communication: communicationView,
    About: aboutView,
  };
  return [
    heading("Glassine report", report.command || report.path),
    tiles(facts),
    ...tabbed(Object.entries(views).map(([name, view]) => [name, () => view(report)])),
  ];
}

{
  const source = /** @type {HTMLElement} */ (document.getElementById("data"));
  const data = JSON.parse(source.textContent ?? "");
  const isReport = source.dataset.kind === "report";
  document.body.append(
    ...(isReport
      ? reportPage(data)
      : [heading("Glassine comparison", data.new.path), el("main", {}, ...comparisonView(data))]),
  );
}
