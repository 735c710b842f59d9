// The tabs that are lists: machines, fusions, findings and changes.
// What names no opcode or no CPU may concern any.
const concerns = (item, opcodes, cpus) =>
  (!opcodes.active || !item.opcodes?.length || item.opcodes.some(opcodes.has))
  && (!cpus.active || !item.cpus.length || item.cpus.some((cpu) => cpus.cpus.has(cpu)));
const cpuLink = (cpu) => (data.columns.some((column) => column.cpus.includes(cpu)) ? link({ cpu }, cpu) : cpu);

// Where these CPUs have one scheduling model, an opcode opens on that, with its records.
function opcodeList(opcodes, cpus = []) {
  const own = data.columns.filter((column) => column.side !== "old" && column.cpus.some((cpu) => cpus.includes(cpu)));
  return cutList(opcodes, (opcode) => opcodeLink(opcode, own.length === 1 ? own[0].key : ""));
}

// The issue width, the units that it feeds, and under them the groups that a write can name.
function portPicture(column) {
  const { parameters, resources } = column.machine;
  const units = resources.filter((each) => !each.members.length);
  if (!units.length) return h("p", null, "It has no processor resources.");
  const partsOf = (whole) => units.filter((each) => each.super === whole.name).map((each) => each.name);
  const alike = new Map();
  for (const each of resources.filter(({ members }) => members.length)) {
    const key = `${[...each.members].sort()}`;
    alike.set(key, [...(alike.get(key) ?? []), each]);
  }
  const groups = [
    ...[...alike.values()].map((same) => [same, same[0].members, "dot"]),
    ...units.filter((each) => partsOf(each).length).map((each) => [[each], partsOf(each), "dot.part"]),
  ];
  const buffer = ({ buffer_size: size }) => (size === -1 ? "" : `BufferSize ${size}`);
  const unit = (each) => {
    const used = column.ports.includes(each);
    const label = h("span", null, each.name);
    const sort = { ...CLOSED, tab: "Instructions", cpu: column.cpus[0], sort: `-${each.name}:${column.key}` };
    const title = [count(each.units, "unit"), buffer(each), used ? "" : "no class takes cycles on it"].filter(Boolean).join(", ");
    return h(`th.unit.${used ? "" : "idle"}`, { scope: "col", title },
      h("div", null, used ? link(sort, label) : label, h("b", null, `×${each.units}`)));
  };
  const group = ([same, members, style]) => {
    const at = units.map(({ name }) => members.includes(name));
    const cell = (member, i) => h(`td.${i >= at.indexOf(true) && i <= at.lastIndexOf(true) ? "rail" : ""}`, null,
      member && h(`span.${style}`, { role: "img", "aria-label": units[i].name }));
    const names = same.map((each) => [style === "dot.part" && "parts of ", each.name, buffer(each) && h("small", null, ` ${buffer(each)}`)]);
    return h("tr", null, at.map(cell), h("th", { scope: "row" }, joined(names)));
  };
  const order = parameters.MicroOpBufferSize > 1 ? `out of order, from a buffer of ${parameters.MicroOpBufferSize}` : "in order";
  return h("div.scrolls", null, h("table.ports", { "aria-label": `The ports of ${column.label}` },
    h("tr", null, h("th.issue", { colspan: units.length }, h("div", null, `${count(parameters.IssueWidth, "micro-op")} a cycle, ${order}`))),
    h("tr", null, units.map(unit)),
    groups.map(group)));
}

function parameterTable(cpus) {
  const columns = cpus.columns.filter((column) => column.machine);
  const names = Object.keys(columns[0]?.machine.parameters ?? {});
  const cell = (column, name) => {
    const differs = (isWhole(cpus) || data.pairs) && varies(groupOf(cpus, column), (each) => each.machine?.parameters[name]);
    return h(`td.${differs ? "differs" : ""}`, null, column.machine.parameters[name]);
  };
  return columns.length > 0 && h("div.scrolls", null, h("table.parameters", { "aria-label": "Parameters" },
    h("tr", null, h("td"), names.map((name) => h("th", { scope: "col" }, name))),
    columns.map((column) => h("tr", null, h("th", { scope: "row" }, link({ cpu: column.cpus[0] }, column.label)), names.map((name) => cell(column, name))))));
}

const machinesTab = {
  name: "Machines",
  noun: "scheduling model",
  items: (opcodes, cpus) => cpus.columns.filter((column) => !column.absent),
  draw: (columns, cpus) => [parameterTable(cpus), columns.map((column) => h("section.card", null,
    h("h2", null, column.name, column.side && ` (${column.side})`, " ", placeLink(column.place)),
    h("p", null, `${count(column.cpus.length, "CPU")}: `, cutList(column.cpus, cpuLink)),
    column.machine
      ? [portPicture(column), folded("Resources, register files and queues", () => outline(column.machine.details), false)]
      : h("p", null, "The model does not record its machine.")))],
};

const fusionsTab = {
  name: "Fusions",
  noun: "fusion",
  items: (opcodes, cpus) => data.fusions.filter(({ first, second, cpus: own }) =>
    (!cpus.active || own.some((cpu) => cpus.cpus.has(cpu)))
    && (!opcodes.active || [first, second].some((listed) => !listed || listed.some(opcodes.has)))),
  draw: (fusions) => [
    data.fusionsNotModelled && h("p", null, `Fusions are ${data.fusionsNotModelled}.`),
    fusions.map(({ name, place, first, second, details }) => h("section.card", null,
      h("h2", null, name, " ", placeLink(place)),
      facts({ First: first ? opcodeList(first) : "any opcode", Second: second ? opcodeList(second) : "any opcode" }),
      outline(details))),
  ],
};

function findingBody({ place, opcodes, cpus, records, why, fix, example, features, related }) {
  const source = h("div");
  block("sources").then((sources) => source.append(h("div", null, excerpt(sources, place, records))));
  const counted = (noun, items) => `${noun} (${numeral(items.length)})`;
  const others = related.filter(([rule]) => rule).length;
  const remark = ([rule, message, at]) => h("li", null, rule && [h("code", null, rule), " "], message, " ", placeLink(at));
  return [
    others > 0 && h("p.quiet", null, `The message counts one fault. These lists also cover the ${count(others, "related fault")} below, of the same cause.`),
    facts({
      [counted("Opcodes", opcodes)]: opcodes.length > 0 && opcodeList(opcodes, cpus),
      [counted("CPUs", cpus)]: cpus.length > 0 && cutList(cpus, cpuLink),
      Records: records.length > 0 && cutList(records, (name) => h("code", null, name)),
      Source: [placeLink(place), source],
      Example: example && h("code", null, example, features && `  with -mattr=${features}`),
      Reason: why,
      Fix: fix,
      Related: related.length > 0 && h("ul.outline", null, related.map(remark)),
    }),
  ];
}

const findingTitle = (finding) => [severity(finding.severity), " ", h("code", null, finding.rule), " ", finding.message];

const findingsTab = {
  name: "Findings",
  noun: "finding",
  items: (opcodes, cpus) => data.findings.filter((each) => concerns(each, opcodes, cpus) && [each.rule, ""].includes(state.rule)),
  options: () => ["rule"],
  summary: (findings) => Object.keys(SEVERITY_SIGNS)
    .map((name) => [findings.filter((each) => each.severity === name).length, name])
    .filter(([number]) => number).map((each) => count(...each)).join(", "),
  draw: (findings) => [
    data.undecided > 0 && h("p", null, `The solver ran out of time on ${count(data.undecided, "question")}; schedpred check lists them.`),
    findings.map((finding) => {
      const details = folded(findingTitle(finding), () => findingBody(finding), finding.fingerprint === state.finding);
      details.className = `finding ${finding.severity}`;
      details.firstChild.onclick = () => remember({ finding: details.open ? "" : finding.fingerprint });
      return details;
    }),
  ],
};

const changed = (listed, opcodes, cpus, label) =>
  listed.some(opcodes.has) && h("div.quiet", null, label, opcodeList(listed.filter(opcodes.has), cpus));

const changesTab = {
  name: "Changes",
  noun: "change",
  items: (opcodes, cpus) => data.changes.sections.filter(({ items }) => items.some((item) => concerns(item, opcodes, cpus))),
  draw: (sections, cpus, opcodes) => [
    h("div.overview", null, outline(data.changes.opening)),
    sections.map(({ heading: [heading, places], items }) => h("section.card", null,
      h("h2", null, heading, places.map((place) => [" ", placeLink(place)])),
      h("ul.changes", null, items.filter((item) => concerns(item, opcodes, cpus)).map((item) => h("li", null,
        item.text,
        changed(item.opcodes.filter((each) => !item.unavailable.includes(each)), opcodes, item.cpus),
        changed(item.unavailable, opcodes, item.cpus, "the CPUs cannot run: "),
        item.cases.map(([when, details]) => [
          when && h("div", null, when),
          details.map(([label, code]) => h("div.quiet", null, `${label}: `, h("code", null, code))),
        ])))))),
    h("div.overview", null, outline(data.changes.closing)),
    data.changes.cpp && h("pre", null, data.changes.cpp),
  ],
};
