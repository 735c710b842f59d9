// The address holds the whole state, and everything on the page is drawn from it.
let state;
let tabs;
let sheetKey;
const TEXTS = ["opcode", "cpu"];
const SWITCHES = ["differ", "gaps", "runs"];

function remember(change, replace = true) {
  state = { ...state, ...change };
  const address = addressOf(state);
  if (address !== location.hash) history[replace ? "replaceState" : "pushState"](null, "", address);
}

function go(change, replace = false) {
  remember(change, replace);
  draw();
}

// A table's pane follows its cell. A list has no cells, so its pane closes.
const closedOn = (tab) => (tab.rows ? { source: "" } : CLOSED);
const filter = (change, replace) => go({ ...closedOn(currentTab()), ...change }, replace);
const currentTab = () => tabs.find((each) => each.name === state.tab) ?? tabs[0];
const isUnknown = (tab) => tab === fusionsTab && !data.fusions.length;

function draw() {
  const tab = currentTab();
  const opcodes = chooseOpcodes(state.opcode);
  const cpus = chooseColumns(state.cpu);
  const found = new Map(tabs.map((each) => [each, (each.rows ?? each.items)(opcodes, cpus)]));
  const items = found.get(tab);
  state.tab = tab.name;
  closeIfGone(tab, items, cpus);

  for (const id of TEXTS) if (byId(id).value !== state[id]) byId(id).value = state[id];
  for (const id of SWITCHES) byId(id).checked = Boolean(state[id]);
  byId("figure").value = chosenFigure();
  byId("rule").value = state.rule;
  const options = tab.options?.(cpus) ?? [];
  for (const id of [...SWITCHES, "figure", "rule"]) byId(id).parentElement.hidden = !options.includes(id);
  for (const chip of byId("chips").children) chip.ariaPressed = cpus.active && cpus.columns.includes(chip.column);
  for (const each of tabs) {
    each.button.ariaSelected = each === tab;
    each.button.tabIndex = each === tab ? 0 : -1;
    each.button.lastChild.textContent = isUnknown(each) ? "?" : numeral(found.get(each).length);
  }
  byId("view").ariaLabel = tab.name;
  byId("status").textContent = statusText(tab, items, cpus);
  byId("pointers").replaceChildren(...pointers(tab, found, opcodes, cpus).map((each) => h("p", null, each)));
  byId("legend").replaceChildren(...(tab.legend?.(cpus) ?? []).filter(Boolean).map(([sign, meaning]) => h("li", null, sign, " ", meaning)));
  byId("detail").hidden = !(state.open || state.source);
  byId("grid").hidden = !tab.rows;
  byId("sheet").hidden = Boolean(tab.rows);
  if (tab.rows) {
    const fields = tab.fields(items, cpus);
    showGrid(fields, sorted(items, fields), tab.name);
  } else {
    showSheet(tab, items, opcodes, cpus);
  }
  showPane(tab, cpus);
}

// Opening the pane leaves a list as it is, with what is unfolded in it.
function showSheet(tab, items, opcodes, cpus) {
  const sheet = byId("sheet");
  const key = JSON.stringify([tab.name, state.opcode, state.cpu, state.rule]);
  const wanted = tab === findingsTab ? items.findIndex((each) => each.fingerprint === state.finding) : -1;
  const finding = () => sheet.querySelectorAll(".finding")[wanted];
  if (key !== sheetKey || (wanted >= 0 && !finding().open)) {
    sheetKey = key;
    sheet.replaceChildren(h("div", null, tab.draw(items, cpus, opcodes)));
    sheet.scrollTop = 0;
    finding()?.scrollIntoView({ block: "nearest" });
  }
  showMore();
}

// The pane follows its cell to another table, and closes when the cell is no longer there.
function closeIfGone(tab, items, cpus) {
  if (!state.open) return;
  const hasRow = tab.rows ? items.includes(openRow()) : data.numbers.has(state.open);
  if (!hasRow || (state.on && !cpus.columns.some((column) => column.key === state.on))) remember(CLOSED);
}

function statusText(tab, items, cpus) {
  if (isUnknown(tab)) return "";
  const shown = cpus.active ? [...cpus.cpusOf].filter(([column]) => column.side !== "old").slice(0, 4) : [];
  const where = shown.map(([column, own]) => ` ${own.length > 3 ? count(own.length, "CPU") : own.join(", ")}: ${column.name}.`);
  const details = tab.summary?.(items);
  return `${count(items.length, tab.noun ?? "row")}${details ? ` (${details})` : ""}.${where.join("")}`;
}

function pointers(tab, found, opcodes, cpus) {
  const instead = (field, term, names) => {
    const replaced = (name) => wordsOf(state[field]).map((each) => (each.toLowerCase() === term ? name : each)).join(" ");
    const near = nearNames(term, names).map((name) => link({ [field]: replaced(name) }, name));
    return near.length > 0 && [" Did you mean ", joined(near), "?"];
  };
  const cpuNames = distinct(data.columns.flatMap((column) => column.cpus));
  const said = cpus.unknown.map((term) => (data.otherCpus.some((cpu) => cpu.toLowerCase() === term)
    ? `${term} has no scheduling model on this page.`
    : [`No CPU on this page is named “${term}”.`, instead("cpu", term, cpuNames)]));
  for (const term of (opcodes.unknown ?? []).slice(0, 3)) {
    said.push([`No opcode or mnemonic has “${term}”.`, instead("opcode", term, data.opcodes)]);
  }
  if (found.get(tab).length || said.length || isUnknown(tab) || (!tab.rows && !opcodes.active && !cpus.active)) return said;
  const switches = SWITCHES.filter((id) => state[id] && tab.options?.(cpus).includes(id));
  const others = tabs.filter((each) => opcodes.active && each.rows && found.get(each).some(Number.isInteger));
  const elsewhere = others.map((each) => link({ tab: each.name }, `${each.name} (${numeral(found.get(each).length)})`));
  const onOtherCpus = cpus.active && !switches.length && tab.listed?.(opcodes).length > 0;
  return [[
    `Nothing on this tab${opcodes.active ? ` for “${state.opcode}”` : ""}.`,
    elsewhere.length > 0 && [" See ", joined(elsewhere), "."],
    switches.length > 0 && [" ", link(Object.fromEntries(switches.map((id) => [id, ""])), "Untick the boxes"), "."],
    onOtherCpus && [" ", link({ cpu: "" }, "Other CPUs have some"), "."],
  ]];
}

// A row of buttons is one tab stop, and Left and Right move along it.
function roving(container, onMove) {
  container.addEventListener("keydown", ({ key, target }) => {
    const buttons = [...container.children];
    const step = { ArrowLeft: buttons.length - 1, ArrowRight: 1 }[key];
    if (step === undefined) return;
    const next = buttons[(buttons.indexOf(target) + step) % buttons.length];
    target.tabIndex = -1;
    next.tabIndex = 0;
    next.focus();
    onMove?.(next);
  });
}

function toggle(column) {
  const { active, columns } = chooseColumns(state.cpu);
  const terms = wordsOf(state.cpu);
  const isOnly = (each, name) => `${chooseColumns(name).columns.map(({ number }) => number)}` === `${each.number}`;
  const nameOf = (each) => [each.short, each.name].find((name) => isOnly(each, name)) ?? each.cpus[0];
  if (!active || !columns.includes(column)) return filter({ cpu: [...terms, nameOf(column)].join(" ") });
  const others = (term) => {
    const own = chooseColumns(term).columns;
    return own.includes(column) ? own.filter((each) => each !== column && each.side !== "old").map(nameOf) : [term];
  };
  filter({ cpu: terms.flatMap(others).join(" ") });
}

function listen() {
  let typingIn;
  for (const id of TEXTS) {
    // One entry in the history for each visit to a box, and not one for each letter.
    byId(id).addEventListener("input", ({ target }) => {
      filter({ [id]: target.value }, typingIn === id);
      typingIn = id;
    });
    byId(id).addEventListener("blur", () => (typingIn = null));
  }
  for (const id of SWITCHES) byId(id).onchange = ({ target }) => go({ [id]: target.checked ? "1" : "" });
  byId("figure").onchange = ({ target }) => go({ figure: target.value, sort: state.sort.replace(/^(-?)(latency|uops|rthroughput):/, `$1${target.value}:`) });
  byId("rule").onchange = ({ target }) => filter({ rule: target.value });
  byId("close").onclick = () => go(CLOSED);
  roving(byId("chips"));
  roving(byId("tabs"), (button) => button.click());
  for (const event of ["pointerdown", "focusin"]) {
    document.addEventListener(event, ({ target }) => {
      const anchor = target.closest?.("a");
      if (anchor?.change) anchor.href = addressOf({ ...state, ...anchor.change });
    });
  }
  document.addEventListener("click", (event) => {
    const change = event.target.closest("a")?.change;
    if (!change || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(change);
  });
  document.addEventListener("keydown", (event) => {
    if (event.target.matches("input[type=search]")) return;
    if (event.key === "Escape") go(CLOSED);
    if (event.key === "/") {
      event.preventDefault();
      byId("opcode").focus();
    }
  });
  addEventListener("popstate", () => {
    typingIn = null;
    state = stateOfAddress();
    draw();
  });
}

async function start() {
  await load();
  for (const each of data.statements) each.same = signature(each.cases.map(([outcome, conditions]) => [outcome, conditions]));
  tabs = [
    data.changes && changesTab,
    ...(data.columns.length ? [instructionsTab, machinesTab, ...data.hooks.map(hookTab), variantsTab()] : []),
    (data.fusions.length || data.fusionsNotModelled) && fusionsTab,
    !data.changes && findingsTab,
  ].filter(Boolean);
  for (const tab of tabs) {
    tab.button = byId("tabs").appendChild(h("button", { role: "tab", "aria-controls": "view" }, tab.name, " ", h("small")));
    tab.button.onclick = () => go({ ...closedOn(tab), tab: tab.name, finding: "" });
  }
  data.columns.filter((column) => column.side !== "old").forEach((column, number) => {
    const old = data.pairs && pairOf(column)[0];
    const label = old && old.short !== column.short ? `${old.short} → ${column.short}` : column.short;
    const chip = h("button", { title: column.cpus.join(", "), tabindex: number ? -1 : 0 }, label);
    byId("chips").append(Object.assign(chip, { column, onclick: () => toggle(column) }));
  });
  byId("figure").append(...Object.entries(FIGURES).map(([value, [, name]]) => h("option", { value }, name)));
  byId("rule").append(...distinct(data.findings.map((each) => each.rule)).sort().map((rule) => h("option", null, rule)));
  state = stateOfAddress();
  listen();
  draw();
  document.body.ariaBusy = false;
}

start();
