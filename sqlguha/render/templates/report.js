"use strict";
const byId = (id) => document.getElementById(id);
const { rules, measures, axes, charts, fields } = JSON.parse(byId("data").textContent);
const PAGE = 25;
const SHARES = [
  "support", "confidence", "confidence1", "confidence2", "worst-case confidence", "best-case confidence",
];
const state = { sort: null, descending: true, shown: PAGE, open: null, matching: rules };
let plot;

function shown(value, measure) {
  if (value === null) return "–";
  if (SHARES.includes(measure)) return `${(100 * value).toFixed(value < 0.01 ? 2 : 1)}%`;
  return measure === "rows" ? value.toLocaleString("en") : value.toFixed(2);
}

function draw(place, spec) {
  return vegaEmbed(place, spec, { actions: false, renderer: place.id === "plot" ? "canvas" : "svg" });
}

function open(rule, scroll) {
  state.open = rule;
  byId("words").textContent = rule.words;
  byId("its-chance").textContent = rule.chance;
  byId("its-chance").className = rule.confirmed === false ? "warning" : "quiet";
  byId("interval").textContent =
    rule.interval && `With a group of this size, the observed share could well be ${rule.interval} (95% interval).`;
  byId("formula").textContent = `${rule.text} · ${rule.id}`;
  const [chart, cells] = rule.picture;
  const values = cells.map((cell) => Object.fromEntries(fields.map((field, n) => [field, cell[n]])));
  draw(byId("picture"), { ...charts[chart], data: { values } });
  list();
  if (scroll) byId("rule").scrollIntoView({ block: "nearest", behavior: "smooth" });
}

function list() {
  const body = document.createElement("tbody");
  for (const rule of state.matching.slice(0, state.shown)) {
    const row = body.insertRow();
    for (const text of rule.then === null ? [rule.text] : [rule.if || "(always)", rule.then]) {
      row.insertCell().textContent = text;
    }
    rule.values.forEach((value, n) =>
      Object.assign(row.insertCell(), { className: "number", textContent: shown(value, measures[n]) }));
    if (rule.confirmed !== null) row.insertCell().textContent = rule.confirmed ? "held" : "failed";
    row.classList.toggle("failed", rule.confirmed === false);
    row.tabIndex = 0;
    row.classList.toggle("open", rule === state.open);
    row.onclick = () => open(rule, true);
    row.onkeydown = (event) => event.key === "Enter" && open(rule, true);
  }
  byId("rules").tBodies[0].replaceWith(body);
  const total = state.matching.length;
  byId("count").textContent = `Showing ${body.rows.length} of ${total.toLocaleString("en")} that match.`;
  byId("more").hidden = total <= state.shown;
}

function update() {
  const text = byId("search").value.toLowerCase();
  const attribute = byId("attribute").value;
  const least = [...document.querySelectorAll("input[data-measure]")].filter((input) => input.value !== "");
  const reaches = (rule, input) => {
    const n = input.dataset.measure;
    return rule.values[n] !== null && rule.values[n] >= input.value / (SHARES.includes(measures[n]) ? 100 : 1);
  };
  state.matching = rules.filter((rule) =>
    `${rule.text} ${rule.if} ${rule.then}`.toLowerCase().includes(text)
    && (!attribute || rule.attributes.includes(attribute))
    && least.every((input) => reaches(rule, input)));
  if (state.sort !== null) {
    const value = (rule) => rule.values[state.sort] ?? -Number.MAX_VALUE;
    state.matching.sort((x, y) => (state.descending ? -1 : 1) * (value(x) - value(y)));
  }
  state.shown = PAGE;
  list();
  plot?.data("dots", dots()).runAsync();
}

function dots() {
  return state.matching.map((rule) => ({
    place: rule.place,
    rule: rule.text,
    shape: rule.confirmed === false ? "cross" : "circle",
    ...Object.fromEntries(axes.map((name) => [name, rule.values[measures.indexOf(name)]])),
  }));
}

function axis(name) {
  const format = SHARES.includes(name) ? "~%" : undefined;
  return { field: name, type: "quantitative", title: name[0].toUpperCase() + name.slice(1), format };
}

rules.forEach((rule, place) => { rule.place = place; });
for (const name of [...new Set(rules.flatMap((rule) => rule.attributes))].sort()) {
  byId("attribute").add(new Option(name, name));
}
for (const input of document.querySelectorAll("input[data-measure]")) {
  if (SHARES.includes(measures[input.dataset.measure])) input.placeholder = "%";
}
for (const button of document.querySelectorAll("th button")) {
  button.onclick = () => {
    state.descending = state.sort !== button.dataset.measure || !state.descending;
    state.sort = button.dataset.measure;
    document.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
    button.parentNode.setAttribute("aria-sort", state.descending ? "descending" : "ascending");
    update();
  };
}
byId("filters").oninput = update;
byId("filters").onsubmit = (event) => event.preventDefault();
byId("more").onclick = () => { state.shown += 4 * PAGE; list(); };
update();
if (rules.length) {
  open(rules[0], false);
  const [x, y, colour] = axes.map(axis);
  const place = ({ format, ...rest }) =>
    ({ ...rest, axis: { format }, scale: { zero: rest.field !== "confidence" } });
  draw(byId("plot"), {
    width: 440,
    height: 230,
    data: { name: "dots", values: dots() },
    mark: { type: "point", filled: true, size: 45, opacity: 0.7, cursor: "pointer" },
    encoding: {
      x: place(x),
      y: place(y),
      shape: { field: "shape", scale: null },
      ...(colour && { color: { ...colour, scale: { range: ["#8db8de", "#0b2f52"] } } }),
      tooltip: [{ field: "rule" }, x, y],
    },
  }).then(({ view }) => {
    plot = view;
    view.addEventListener("click", (_, item) => item?.datum?.rule && open(rules[item.datum.place], false));
  });
}
