// A table of opcodes that draws only the rows in sight. It is one tab stop, and the arrows move in it.
// A field is a column of cells: {label, width, cell(opcode), and perhaps column, group, key, value(opcode)}.
const ROW_HEIGHT = 24;
const SPARE_ROWS = 6;
const grid = { element: byId("grid"), fields: [], rows: [], cursor: 0 };

const order = () => ({ descending: state.sort.startsWith("-"), key: state.sort.replace(/^-/, "") });

function showGrid(fields, rows, label) {
  const same = grid.label === label && rows.length === grid.rows.length && rows.every((row, i) => row === grid.rows[i]);
  const { descending, key } = order();
  const heading = (field, number) => {
    const sorted = field.key === key && (descending ? "descending" : "ascending");
    const attributes = { scope: "col", title: field.title, "aria-sort": sorted, "data-field": number };
    const text = [h("span", null, field.label), field.under && [" ", h("b", null, field.under)]];
    return h(`th.${field.upright ? "upright" : ""}.${field.style ?? ""}`, attributes, text);
  };
  const groups = [];
  for (const { group, style } of fields) {
    if (groups.length > 1 && !style?.includes("first")) groups.at(-1).span++;
    else groups.push({ group, span: 1 });
  }
  const groupHeading = ({ group, span }) => h(`th.${group ? "first" : ""}`, { colspan: span, scope: "colgroup" },
    h("span", { style: `left: ${fields[0].width}px` }, group));
  const table = h("table", { role: "grid", "aria-label": label, "aria-rowcount": rows.length + 1 },
    h("colgroup", null, fields.map((field) => h(`col.${field.empty ? "empty" : ""}`, { style: `width: ${field.width}px` }))),
    h("thead", null,
      fields.some((field) => field.group) && h("tr.groups", null, groups.map(groupHeading)),
      h("tr", null, fields.map(heading))),
    h("tbody"));
  table.style.width = `${fields.reduce((sum, field) => sum + field.width, 0)}px`;
  const top = same ? grid.element.scrollTop : 0;
  const left = grid.label === label ? grid.element.scrollLeft : 0;
  Object.assign(grid, { fields, rows, label, table, drawn: null });
  grid.element.replaceChildren(table);
  drawRows(top);
  grid.element.scrollTo(left, top);
  const [row, field] = openCell();
  if (row >= 0) reveal(row, field);
  showMore();
}

function openCell() {
  const row = grid.rows.indexOf(openRow());
  const keyOf = (field) => field && (field.column?.key ?? "");
  if (keyOf(grid.fields[grid.cursor]) !== state.on) grid.cursor = grid.fields.findIndex((field) => keyOf(field) === state.on);
  return [row, (grid.cursor = Math.max(grid.cursor, 0))];
}

function drawRows(top = grid.element.scrollTop) {
  const first = Math.max(0, Math.floor(top / ROW_HEIGHT) - SPARE_ROWS);
  const end = Math.min(grid.rows.length, first + Math.ceil(innerHeight / ROW_HEIGHT) + SPARE_ROWS);
  if (grid.drawn === first) return;
  grid.drawn = first;
  const [activeRow, activeField] = openCell();
  const spacer = (rows) => rows > 0 && h("tr.spacer", { style: `height: ${rows * ROW_HEIGHT}px`, "aria-hidden": true });
  const draw = (opcode, row) => h(`tr.${row === activeRow ? "open" : ""}`, { "data-row": row, "aria-rowindex": row + 2 },
    grid.fields.map((field, number) => {
      const { text, style, title } = field.cell(opcode);
      const attributes = { title, scope: !number && "row", "aria-selected": row === activeRow && number === activeField };
      return h(`${number ? "td" : "th"}.${field.style ?? ""}.${style ?? ""}`, attributes, text);
    }));
  const rows = grid.rows.slice(first, end).map((opcode, i) => draw(opcode, first + i));
  grid.table.tBodies[0].replaceWith(h("tbody", null, spacer(first), rows, spacer(grid.rows.length - end)));
}

function reveal(row, field) {
  const { element, fields, table } = grid;
  const into = (now, start, size, room) => Math.min(start, Math.max(now, start + size - room));
  const height = element.clientHeight - table.tHead.offsetHeight;
  let top = into(element.scrollTop, row * ROW_HEIGHT, ROW_HEIGHT, height);
  // A row that a link leads to goes to the middle.
  if (Math.abs(top - element.scrollTop) > 2 * ROW_HEIGHT) top = row * ROW_HEIGHT - height / 2;
  const start = fields.slice(1, field).reduce((sum, each) => sum + each.width, 0);
  const room = element.clientWidth - fields[0].width;
  element.scrollTo(field ? into(element.scrollLeft, start, fields[field].width, room) : element.scrollLeft, top);
  drawRows();
}

function showMore() {
  const { element, fields } = grid;
  let edge = -element.scrollLeft - element.clientWidth - 2;
  const beyond = element.hidden ? 0 : fields.filter((field) => (edge += field.width) > 0).length;
  byId("more").hidden = !beyond;
  byId("more").textContent = `${count(beyond, "more column")} →`;
  byId("view").classList.toggle("cut", beyond > 0);
}

function sorted(rows, fields) {
  const { descending, key } = order();
  const field = fields.find((each) => each.key === key);
  if (!field) return rows;
  const values = new Map(rows.map((row) => [row, field.value(row)]));
  const known = rows.filter((row) => values.get(row) !== undefined);
  const sign = descending ? -1 : 1;
  known.sort((a, b) => {
    const x = values.get(a), y = values.get(b);
    return x < y ? -sign : x > y ? sign : 0;
  });
  return known.concat(rows.filter((row) => values.get(row) === undefined));
}

// Figures start with the largest, and names with the first. A third click undoes it.
function sortBy({ key, column }) {
  if (!key) return;
  const turns = column ? [`-${key}`, key, ""] : [key, `-${key}`, ""];
  go({ sort: turns[(turns.indexOf(state.sort) + 1) % 3] });
}

function enter(row, field, replace) {
  const opcode = grid.rows[row];
  grid.cursor = field;
  go({ ...CLOSED, open: data.opcodes[opcode] ?? opcode, on: grid.fields[field].column?.key ?? "" }, replace);
}

grid.element.addEventListener("click", ({ target }) => {
  const cell = target.closest("td, th");
  if (cell?.dataset.field) sortBy(grid.fields[cell.dataset.field]);
  else if (cell?.parentElement.dataset.row) enter(Number(cell.parentElement.dataset.row), cell.cellIndex);
});
grid.element.addEventListener("keydown", (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey || !grid.rows.length) return;
  const [row, field] = openCell();
  if (event.key === "s") return sortBy(grid.fields[field]);
  const down = { ArrowUp: -1, ArrowDown: 1, PageUp: -20, PageDown: 20, Enter: 0 }[event.key];
  const right = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
  if (down === undefined && right === undefined) return;
  event.preventDefault();
  const within = (index, list) => Math.max(0, Math.min(index, list.length - 1));
  const from = row < 0 ? Math.ceil(grid.element.scrollTop / ROW_HEIGHT) : row + (down ?? 0);
  enter(within(from, grid.rows), within(field + (right ?? 0), grid.fields), row >= 0);
});
grid.element.addEventListener("scroll", () => grid.table && (drawRows(), showMore()));
new ResizeObserver(() => grid.table && ((grid.drawn = null), drawRows(), showMore())).observe(grid.element);
byId("more").onclick = () => grid.element.scrollBy(grid.element.clientWidth - grid.fields[0].width - 60, 0);
