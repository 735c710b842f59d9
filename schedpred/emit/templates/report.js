// The model's text is in the page already, escaped. This script only moves it, never parses it.
"use strict";
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);
const tabs = all("[role=tab]");
const panels = all("[role=tabpanel]");
const findings = all("#findings details");
const columns = all("template[data-model]");
const sources = new Map(all("template[data-source]").map((each) => [each.dataset.source, each]));
const filters = { opcode: byId("opcode-filter"), cpu: byId("cpu-filter"), gaps: byId("gaps-only") };
// Columns are hidden by one rule each, which is far quicker than cell by cell.
const hiddenColumns = document.head.appendChild(document.createElement("style"));
let current = 0;
let columnShown = [];

function matcher(input) {
  const terms = input.value.toLowerCase().split(/[\s,]+/).filter(Boolean);
  const matches = (name) => !terms.length || terms.some((term) => name.toLowerCase().includes(term));
  return { matches, active: terms.length > 0 };
}

const words = (text) => text.split(" ").filter(Boolean);
const isShown = (cell) => cell.cellIndex === 0 || columnShown[cell.cellIndex - 1];
const shownCells = (row) => [...row.cells].filter(isShown);
const shownRows = (panel) => all("tr", panel).filter((row) => !row.hidden);

function applyFilters() {
  const opcode = matcher(filters.opcode);
  const cpu = matcher(filters.cpu);
  const panel = panels[current];
  const found = columns.map(({ dataset }) => words(dataset.cpus).filter(cpu.matches));
  columnShown = columns.map(({ dataset }, i) => found[i].length > 0 || cpu.matches(dataset.model));
  hiddenColumns.textContent = columnShown
    .map((shown, i) => (shown ? "" : `:is(tr, colgroup) > :nth-child(${i + 2}) { display: none }`))
    .join("");

  const rows = all("tbody tr", panel);
  for (const row of rows) {
    const wanted = row.matches(".default") || opcode.matches(row.cells[0].textContent);
    row.hidden = !wanted || (filters.gaps.checked && !all(".gap", row).some(isShown));
  }
  const where = columns.flatMap(({ dataset }, i) =>
    cpu.active && found[i].length ? [`${found[i].join(", ")}: ${dataset.model}.`] : []);
  byId("status").textContent = [
    `${rows.filter((row) => !row.hidden).length} of ${rows.length} rows,`,
    `${columnShown.filter(Boolean).length} of ${columns.length} scheduling models.`,
    ...where.slice(0, 4),
  ].join(" ");

  // A finding that names no opcode or no CPU may concern any.
  const cpus = new Set(columns.flatMap(({ dataset }, i) => (columnShown[i] ? words(dataset.cpus) : [])));
  const concerns = (text, test) => !text || words(text).some(test);
  for (const finding of findings) {
    const { opcodes, cpus: own } = finding.dataset;
    finding.hidden = !concerns(opcodes, opcode.matches) || (cpu.active && !concerns(own, (name) => cpus.has(name)));
  }
  const left = findings.filter((finding) => !finding.hidden).length;
  document.querySelector("#findings small").textContent =
    left === findings.length ? left || "none" : `${left} of ${findings.length}`;

  const stop = panel.querySelector("[tabindex='0']");
  if (!stop || stop.parentElement.hidden || !isShown(stop)) {
    const [head, first = head] = shownRows(panel);
    makeTabStop(shownCells(first)[1] ?? first.cells[0]);
  }
}

function selectTab(index) {
  current = index;
  tabs.forEach((tab, i) => {
    tab.setAttribute("aria-selected", i === index);
    tab.tabIndex = i === index ? 0 : -1;
    panels[i].hidden = i !== index;
  });
  applyFilters();
}

function makeTabStop(cell) {
  all("[tabindex]", cell.closest("table")).forEach((other) => other === cell || (other.tabIndex = -1));
  cell.tabIndex = 0;
}

// Marks the line of a declaration that names the opcode, or else its first.
function showSource(slot, opcode) {
  const source = sources.get(slot.name)?.content.firstElementChild.cloneNode(true);
  if (!source) return;
  slot.replaceWith(source);
  const lines = [...source.children];
  const line = lines.find(({ textContent }) => textContent.split(/\W/).includes(opcode)) ?? lines[0];
  line.className = "marked";
  source.scrollTop = line.offsetTop - source.clientHeight / 2;
}

function open(cell) {
  const { title, absent } = panels[current].dataset;
  const column = columns[cell.cellIndex - 1];
  const opcode = cell.closest("tbody") && cell.parentElement.cells[0].textContent;
  const body = [];
  if (opcode && column) {
    const statement = byId(`statement-${cell.dataset.statement}`);
    const sentence = Object.assign(document.createElement("p"), { textContent: absent });
    body.push(statement ? statement.content.cloneNode(true) : sentence);
  }
  if (column) body.push(column.content.cloneNode(true));
  all("#detail h2")[0].textContent = `${title}: ${[opcode, column?.dataset.model].filter(Boolean).join(" on ")}`;
  all("#detail div")[0].replaceChildren(...body);
  all("#detail slot").forEach((slot) => showSource(slot, opcode));
  all("table [aria-selected]").forEach((other) => other.removeAttribute("aria-selected"));
  cell.setAttribute("aria-selected", true);
}

function enter(cell) {
  makeTabStop(cell);
  cell.focus();
}

function neighbour(cell, key) {
  const rows = shownRows(panels[current]);
  const cells = shownCells(cell.parentElement);
  const clamped = (list, index) => list[Math.max(0, Math.min(index, list.length - 1))];
  const down = { ArrowUp: -1, ArrowDown: 1, PageUp: -20, PageDown: 20 }[key];
  const right = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[key];
  if (down) return clamped(rows, rows.indexOf(cell.parentElement) + down).cells[cell.cellIndex];
  return right ? clamped(cells, cells.indexOf(cell) + right) : null;
}

for (const table of all("table")) {
  table.addEventListener("click", ({ target }) => target.closest("td, th") && enter(target.closest("td, th")));
  table.addEventListener("focusin", ({ target }) => open(target));
  table.addEventListener("keydown", (event) => {
    const next = event.altKey ? null : neighbour(event.target, event.key);
    if (next) {
      event.preventDefault();
      enter(next);
    }
  });
}
tabs.forEach((tab, index) => {
  tab.addEventListener("click", () => selectTab(index));
  tab.addEventListener("keydown", ({ key }) => {
    const step = { ArrowLeft: tabs.length - 1, ArrowRight: 1 }[key];
    if (step === undefined) return;
    selectTab((index + step) % tabs.length);
    tabs[current].focus();
  });
});
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.matches("input[type=search]")) {
    event.preventDefault();
    filters.opcode.focus();
  }
});
Object.values(filters).forEach((input) => input.addEventListener("input", applyFilters));
selectTab(0);
