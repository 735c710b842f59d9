// The packed data, the state that the address holds, and what the filters choose.
const byId = (id) => document.getElementById(id);
const unpacked = new Map();

function block(name) {
  if (!unpacked.has(name)) {
    const packed = atob(byId(`block-${name}`).textContent);
    const bytes = new Uint8Array(packed.length);
    for (let i = 0; i < bytes.length; i++) bytes[i] = packed.charCodeAt(i);
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    unpacked.set(name, new Response(stream).json());
  }
  return unpacked.get(name);
}

let data;
// Each with its heading, and its name in full.
const FIGURES = { latency: ["Lat", "latency"], uops: ["µops", "micro-ops"], rthroughput: ["RThr", "reciprocal throughput"] };
const range = (length) => Array.from({ length }, (_, i) => i);
const distinct = (values) => [...new Set(values)];
const numeral = (number) => number.toLocaleString("en");
const count = (number, noun) => `${numeral(number)} ${noun}${number === 1 ? "" : "s"}`;

async function load() {
  data = await block("index");
  data.all = range(data.opcodes.length);
  data.numbers = new Map(data.opcodes.map((name, number) => [name, number]));
  data.unmet = new Map(Object.entries(data.unmet).map(([cpu, lists]) => [cpu, new Set(lists)]));
  data.rulesOut = [...data.unmet.values()].some((lists) => lists.size);
  data.findings ??= [];
  data.columns.forEach((column, number) => {
    column.absent = !column.name;
    column.name ||= "no model";
    const short = column.name.replace(/^(?!NoSched)(.+?)(Sched)?Model$/s, "$1");
    const resources = column.machine?.resources ?? [];
    const used = new Set(column.classes.flatMap((each) => Object.keys(each.pressure ?? {})));
    Object.assign(column, { number, short, label: column.side ? `${short} (${column.side})` : short });
    column.key = data.pairs ? `${column.side}${number >> 1}` : column.name;
    column.ports = resources.filter((each) => used.has(each.name));
    column.portsKey = withoutPrefix(column.ports.map((each) => each.name)).join();
    column.timings.forEach((timing) => summarize(timing, column));
  });
}

// Zn3ALU0 and Zn4ALU0 are one port.
function withoutPrefix(names) {
  let length = 0;
  while (names.length && names.every((name) => name.length > length + 1 && name[length] === names[0][length])) length++;
  return names.map((name) => name.slice(length));
}

// What the cells show of a timing, and by what two timings compare.
const signatures = new Map();
const signature = (value) => {
  const text = JSON.stringify(value);
  return signatures.get(text) ?? signatures.set(text, signatures.size + 1).get(text);
};

function summarize(timing, column) {
  const classes = timing.outcomes.map(([number]) => column.classes[number]);
  timing.usual = classes.at(-1) ?? { reason: "no arm can be taken" };
  timing.bounds = {};
  timing.texts = {};
  timing.same = {};
  for (const figure in FIGURES) {
    const values = classes.map((each) => each[figure]).filter((value) => value !== undefined);
    timing.bounds[figure] = values.length ? [Math.min(...values), Math.max(...values)] : null;
    timing.same[figure] = signature(classes.map((each) => (figure === "latency" ? each.latencies : each[figure])));
  }
  timing.same.figures = signature([timing.same, classes.length > 1 && timing.outcomes.map(([, when]) => when)]);
  timing.same.ports = signature(classes.map((each) => column.ports.map(({ name }) => each.pressure?.[name] ?? 0)));
}

const timingOf = (column, opcode) => column.timings[column.rows[opcode]];

const FIELDS = ["tab", "opcode", "cpu", "figure", "differ", "gaps", "runs", "sort", "open", "on", "rule", "finding", "source"];
const CLOSED = { open: "", on: "", source: "" };

function stateOfAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const defaults = location.hash.length > 1 ? {} : (data.start ?? {});
  return Object.fromEntries(FIELDS.map((field) => [field, given.get(field) ?? defaults[field] ?? ""]));
}

const addressOf = (state) => `#${new URLSearchParams(FIELDS.filter((f) => state[f]).map((f) => [f, state[f]]))}`;
const wordsOf = (text) => text.split(/[\s,]+/).filter(Boolean);
const termsOf = (text) => wordsOf(text.toLowerCase());
const chosenFigure = () => (Object.hasOwn(FIGURES, state.figure) ? state.figure : "latency");
// The number of the opcode that is open, or the name of a row that is no opcode.
const openRow = () => data.numbers.get(state.open) ?? state.open;

// A whole name stands for itself, so that skylake is not skylake-avx512 too.
function chooseColumns(text) {
  const terms = termsOf(text);
  const unknown = [];
  const chosen = new Map(terms.length ? [] : data.columns.map((column) => [column, column.cpus]));
  for (const term of terms) {
    const by = (test, asModel) => data.columns
      .map((column) => [column, column.cpus.filter(test), asModel && [column.name, column.short].some(test)])
      .filter(([, cpus, named]) => cpus.length || named);
    const whole = (name) => name.toLowerCase() === term;
    const part = (name) => name.toLowerCase().includes(term) && !data.otherCpus.some(whole);
    const found = [by(whole, false), by(whole, true), by(part, true)].find((each) => each.length) ?? [];
    if (!found.length) unknown.push(term);
    for (const [column, cpus] of found) {
      // The two sides of a comparison go together.
      for (const each of data.pairs ? pairOf(column) : [column]) {
        const own = each === column && cpus.length ? cpus : each.cpus;
        if (each === column || !chosen.has(each)) chosen.set(each, distinct([...(chosen.get(each) ?? []), ...own]));
      }
    }
  }
  const columns = [...chosen.keys()];
  if (data.pairs) columns.sort((a, b) => a.number - b.number);
  const unable = new Map(columns.map((column) => {
    const unmet = chosen.get(column).map((cpu) => data.unmet.get(cpu) ?? new Set());
    return [column, new Set([...(unmet[0] ?? [])].filter((list) => unmet.every((each) => each.has(list))))];
  }));
  return {
    columns,
    unknown,
    active: terms.length > 0,
    cpusOf: chosen,
    // One without a scheduling model can still have fusions.
    cpus: new Set([...chosen.values(), data.otherCpus.filter((cpu) => terms.includes(cpu.toLowerCase()))].flat()),
    // The columns that are compared with each other.
    groups: data.pairs ? columns.filter((each) => each.side === "old").map(pairOf) : [columns],
    cannotRun: (column, opcode) => unable.get(column)?.has(data.needs[opcode]) ?? false,
  };
}

const pairOf = (column) => data.columns.slice(column.number & ~1, (column.number | 1) + 1);
const mnemonicOf = (example) => example.match(/(?:\{\w+\} )?([^ ]*)/)[1];

function chooseOpcodes(text) {
  const terms = termsOf(text);
  if (!terms.length) return { active: false, list: data.all, has: () => true };
  data.searched ??= data.opcodes.map((name, i) => ` ${name} ${mnemonicOf(data.examples[i])}`.toLowerCase());
  const has = (opcode) => terms.some((term) => data.searched[opcode].includes(term));
  const unknown = terms.filter((term) => !data.searched.some((each) => each.includes(term)));
  // Who types fmla wants it before bfmlal.
  const starts = (opcode) => terms.some((term) => data.searched[opcode].includes(` ${term}`));
  const found = data.all.filter(has);
  return { active: true, list: [...found.filter(starts), ...found.filter((each) => !starts(each))], has, unknown };
}

// By the share of their letters that two names have in the same order.
function nearNames(term, names) {
  term = term.slice(0, 40);
  const row = new Uint8Array(term.length + 1);
  const scored = [];
  for (const name of names) {
    if (name.length > 2.5 * term.length || term.length > 2.5 * name.length) continue;
    const folded = name.toLowerCase();
    row.fill(0);
    for (let i = 0; i < folded.length; i++) {
      const code = folded.charCodeAt(i);
      for (let j = 0, diagonal = 0; j < term.length; j++) {
        const above = row[j + 1];
        row[j + 1] = code === term.charCodeAt(j) ? diagonal + 1 : Math.max(above, row[j]);
        diagonal = above;
      }
    }
    const score = (2 * row[term.length]) / (term.length + name.length);
    if (score >= 0.55) scored.push([score, name]);
  }
  return scored.sort((a, b) => b[0] - a[0]).slice(0, 4).map(([, name]) => name);
}
