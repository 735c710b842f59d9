// The tabs that are tables: instructions, each hook, and variants.
// Beyond this many columns, each shows one figure and no ports.
const MOST_WHOLE_COLUMNS = 4;
// The row of a hook's default. No opcode has a name with blanks.
const OTHER = "any other opcode";
const isWhole = (cpus) => cpus.columns.length <= MOST_WHOLE_COLUMNS;
const compares = (cpus) => cpus.columns.length > 1;
const varies = (group, value) => group.some((column) => value(column) !== value(group[0]));
const groupOf = (cpus, column) => cpus.groups.find((group) => group.includes(column));
const portsCompare = (group) => !varies(group, (column) => column.portsKey);

function nameField(rows) {
  const longest = rows.reduce((most, row) => Math.max(most, (data.opcodes[row] ?? row).length), 12);
  return {
    label: "Opcode",
    key: "opcode",
    width: Math.min(longest, innerWidth < 1200 ? 26 : 34) * 7.3 + 18,
    value: (opcode) => (opcode === OTHER ? undefined : opcode),
    cell: (opcode) => ({ text: data.opcodes[opcode] ?? opcode, title: data.opcodes[opcode] }),
  };
}

function exampleField(rows) {
  const longest = rows.reduce((most, row) => Math.max(most, data.examples[row].length), 8);
  return {
    label: "Example",
    key: "example",
    style: "example",
    width: Math.min(longest, innerWidth < 1200 || state.open ? 28 : 42) * 7.3 + 18,
    value: (opcode) => data.examples[opcode] || undefined,
    cell: (opcode) => ({ text: data.examples[opcode], title: data.examples[opcode] }),
  };
}

// The timings that these rows have on a column, each once.
function timingsIn(rows, column) {
  const found = new Uint8Array(column.timings.length);
  for (const opcode of rows) found[column.rows[opcode]] = 1;
  return column.timings.filter((timing, number) => found[number]);
}

// A figure that is cut would read as another.
const widthFor = (texts, letter, margin) => Math.ceil(texts.reduce((most, text) => Math.max(most, text.length), 0) * letter + margin);

function figureField(cpus, column, figure, timings, leastWidth) {
  const group = groupOf(cpus, column);
  const texts = timings.map((timing) => (timing.texts[figure] ??= figureText(timing, figure)));
  return {
    column,
    width: Math.max(leastWidth, isWhole(cpus) ? widthFor(texts, 9, 10) : widthFor(texts, 7.6, 4)),
    key: `${figure}:${column.key}`,
    value: (opcode) => timingOf(column, opcode)?.bounds[figure]?.[1],
    cell(opcode) {
      const timing = timingOf(column, opcode);
      const compared = isWhole(cpus) || data.pairs;
      const differs = compared && varies(group, (each) => timingOf(each, opcode)?.same[figure]);
      const unable = cpus.cannotRun(column, opcode);
      const warmth = !compared && !unable && heat(timing?.bounds[figure]?.[1], HEAT_STEPS[figure]);
      return {
        text: figureText(timing, figure),
        style: [differs && "differs", unable && "unable", warmth].filter(Boolean).join("."),
        title: timing?.usual.reason,
      };
    },
  };
}

// Side by side, idle ports would push the other model's out of sight.
function portFields(cpus, column, timings) {
  const group = groupOf(cpus, column);
  const compared = group.length > 1 && portsCompare(group);
  const heading = `${column.label} ports`;
  const cyclesOn = (timing, each, number) => timing?.usual.pressure?.[each.ports[number].name];
  const figures = (each, number) => distinct(timings.get(each).map((timing) => cyclesOn(timing, each, number))).filter(Boolean);
  const isShown = (number) => group.length === 1 || (compared ? group : [column]).some((each) => figures(each, number).length);
  const shown = range(column.ports.length).filter(isShown);
  return shown.map((number) => {
    const { name, units } = column.ports[number];
    const on = (each, opcode) => cyclesOn(timingOf(each, opcode), each, number);
    return {
      column,
      group: heading,
      label: units === 1 ? name : `${name} ×${units}`,
      upright: true,
      style: number === shown[0] ? "port.first" : "port",
      key: `${name}:${column.key}`,
      width: Math.max(27, (heading.length * 8 + 14) / shown.length, widthFor(figures(column, number).map(pressureText), 6.4, 3)),
      value: (opcode) => on(column, opcode),
      cell(opcode) {
        const cycles = on(column, opcode);
        const differs = compared && varies(group, (each) => on(each, opcode)) ? "differs" : "";
        if (!cycles) return { style: differs };
        return { text: pressureText(cycles), style: `${pressureHeat(cycles)}.${differs}`, title: `${name}: ${cycles}` };
      },
    };
  });
}

const columnHeading = (column) => ({ column, label: column.label, title: column.cpus.join(", "), upright: true });

function timingsDiffer(group) {
  if (data.pairs) {
    const pair = data.pairs[group[0].number >> 1];
    pair.set ??= new Set(pair.changed);
    return (opcode) => pair.set.has(opcode);
  }
  const ports = portsCompare(group);
  return (opcode) => varies(group, (column) => timingOf(column, opcode).same.figures)
    || (ports && varies(group, (column) => timingOf(column, opcode).same.ports));
}

function narrowed(rows, cpus, differ) {
  const runs = (opcode) => opcode === OTHER || cpus.columns.some((column) => !cpus.cannotRun(column, opcode));
  if (!cpus.columns.length) return [];
  if (state.runs) rows = rows.filter(runs);
  if (!state.differ || !compares(cpus)) return rows;
  const tests = cpus.groups.map(differ);
  return rows.filter((opcode) => tests.some((test) => test(opcode)));
}

const instructionsTab = {
  name: "Instructions",
  options: (cpus) => [compares(cpus) && "differ", data.rulesOut && "runs", !isWhole(cpus) && "figure"],
  rows: (opcodes, cpus) => narrowed(opcodes.list, cpus, timingsDiffer),
  fields(rows, cpus) {
    const timings = new Map(cpus.columns.map((column) => [column, timingsIn(rows, column)]));
    const one = (column) => ({
      ...figureField(cpus, column, chosenFigure(), timings.get(column), 42),
      ...columnHeading(column),
      style: column.side === "old" ? "brief.first" : "brief",
    });
    const three = (column) => Object.entries(FIGURES).map(([figure, [label, title]], number) => ({
      // The first leaves room for the model's name above the three.
      ...figureField(cpus, column, figure, timings.get(column), number ? 52 : Math.max(52, column.label.length * 8 - 88)),
      label,
      title,
      group: column.label,
      style: number ? "figure" : "figure.first",
    }));
    const ports = (column) => portFields(cpus, column, timings);
    const own = isWhole(cpus) ? [...cpus.columns.flatMap(three), ...cpus.columns.flatMap(ports)] : cpus.columns.map(one);
    return [nameField(rows), exampleField(rows), ...own];
  },
  legend: (cpus) => [
    isWhole(cpus)
      ? [[0.25, 0.5, 1, 2, 8].map((n) => h(`span.${pressureHeat(n)}`, null, pressureText(n))), "cycles on a unit"]
      : [null, h("b", null, `Choose up to ${data.pairs ? "two" : "four"} models above to see all figures and their ports.`)],
    [h("span", null, "0–1"), "by a variant"],
    [h("span", null, "–"), "no figures"],
    data.rulesOut && [h("span.unable", null, "4"), "the CPU cannot run it"],
    compares(cpus) && (isWhole(cpus) || data.pairs) && [[h("span.differs", null, "4"), isWhole(cpus) && h("span.port.differs")], "differs"],
  ],
};

// `own` lists the opcodes of each column; `said` gives a cell's kind, and what it compares by.
function matrixTab(name, own, said, hasDefault, differ) {
  const listed = (opcodes, columns = data.columns) => distinct(columns.flatMap(own)).filter(opcodes.has).sort((a, b) => a - b);
  // Among all CPUs, an empty column is a gap as a whole. Among chosen ones, its cells are.
  function isGap(cpus, column, opcode) {
    if (said(column, opcode)) return false;
    const inUse = groupOf(cpus, column).filter((each) => cpus.active || data.pairs || own(each).length);
    return inUse.includes(column) && 2 * inUse.filter((each) => said(each, opcode)).length >= inUse.length;
  }
  differ ??= (group) => (opcode) => varies(group, (column) => said(column, opcode)?.same);
  return {
    name,
    listed,
    options: (cpus) => [...(compares(cpus) ? ["differ", "gaps"] : []), data.rulesOut && "runs"],
    rows(opcodes, cpus) {
      const all = [...listed(opcodes, cpus.columns), ...(cpus.columns.some(hasDefault) ? [OTHER] : [])];
      const rows = narrowed(all, cpus, differ);
      return state.gaps && compares(cpus) ? rows.filter((opcode) => cpus.columns.some((column) => isGap(cpus, column, opcode))) : rows;
    },
    fields: (rows, cpus) => [nameField(rows), ...cpus.columns.map((column) => ({
      ...columnHeading(column),
      under: `${own(column).length || "none"}`,
      empty: !own(column).length,
      style: own(column).length ? "mark" : "mark.empty",
      key: `mark:${column.key}`,
      width: 34,
      value: (opcode) => (said(column, opcode) ? -Object.keys(MARKS).indexOf(said(column, opcode).kind) : undefined),
      cell(opcode) {
        const kind = said(column, opcode)?.kind ?? (isGap(cpus, column, opcode) && "gap");
        return kind ? { text: MARKS[kind][0], style: kind, title: MARKS[kind][1] } : {};
      },
    }))],
    legend: () => [
      ...Object.entries(MARKS).map(([kind, [sign, meaning]]) => [h(`span.${kind}`, null, sign), meaning]),
      [h("span.empty"), "the model has none at all"],
    ],
  };
}

const statementOf = (hook, column, opcode) => data.statements[hook.cells[column.number][opcode] ?? hook.defaults[column.number]];

function hookTab(hook) {
  const listed = hook.cells.map((cells) => Object.keys(cells).map(Number));
  const hasDefault = (column) => hook.defaults[column.number] !== null;
  const said = (column, opcode) => statementOf(hook, column, opcode);
  return { ...matrixTab(hook.name, (column) => listed[column.number], said, hasDefault), hook };
}

function variantsTab() {
  const listed = data.columns.map((column) =>
    (column.timings.some((each) => each.kind) ? data.all.filter((opcode) => timingOf(column, opcode)?.kind) : []));
  const said = (column, opcode) => (timingOf(column, opcode)?.kind ? timingOf(column, opcode) : undefined);
  return matrixTab("Variants", (column) => listed[column.number], said, () => false, timingsDiffer);
}
