// The pane: an opcode on one scheduling model, an opcode on all of them, or a declaration.
// With more outcomes than this, each is folded.
const MOST_UNFOLDED = 3;

const latencyText = ({ latency }) => (latency < 0 ? "unknown" : latency);

function classFacts(own) {
  if (own.uops === undefined) return h("p", null, `No figures: ${own.reason}.`);
  const latency = latencyText(own);
  const unit = ([name, cycles]) => [h(`span.chip.${pressureHeat(cycles)}`, null, `${name} ${cycles.toFixed(2)}`), " "];
  const pressure = Object.entries(own.pressure ?? {});
  return facts({
    Latency: own.latencies?.length > 1 ? `${latency} (by result: ${own.latencies.join(", ")})` : latency,
    "Micro-ops": own.uops,
    RThroughput: own.rthroughput?.toFixed(2),
    Takes: own.takes === "" ? "no resource" : own.takes,
    Pressure: pressure.length > 0 && pressure.map(unit),
    Flags: own.flags,
    ReadAdvance: own.advances,
  });
}

const briefly = (own) => (own.uops === undefined ? "no figures" : `latency ${latencyText(own) ?? "none"}, ${count(own.uops, "micro-op")}`);

// A form on which an outcome never happens is not worth a line of its own.
const conditionLines = (conditions) => conditions.filter((each) => !/^on \w+ never$/.test(each)).map(condition);

const definitionOf = (sources, opcode, side) => sources.definitions.at(side === "old" ? 0 : -1)[opcode];

function recordList(records, opcode, side, sources) {
  const quoted = new Set();
  return h("ol.records", null, records.map(([words, own, mark]) => {
    const place = mark === "opcode" ? definitionOf(sources, opcode, side) : own;
    const pattern = words.match(/^InstRW\b.*?, by the pattern "(.*)": /s)?.[1];
    const isNew = place && !quoted.has(`${place}`) && quoted.add(`${place}`);
    return h("li", null, words, " ", placeText(place), isNew && excerpt(sources, place, [pattern, data.opcodes[opcode]]));
  }));
}

async function timingDetail(column, opcode, sources) {
  const timing = timingOf(column, opcode);
  if (!timing) return h("p", null, `This side has no such ${column.absent ? "CPU" : "opcode"}.`);
  const { records, ways, itineraries, rows } = await block(`records-${column.number}`);
  const [behind, itinerary] = ways[rows[opcode]];
  const outcomes = timing.outcomes.map(([number, conditions], i) => {
    const [written, place, numbers] = behind[i];
    const body = () => [
      classFacts(column.classes[number]),
      written && h("p.quiet", null, "Chosen by ", h("code", null, written), " at ", placeText(place)),
      numbers.length > 0 && [h("h4", null, "Records"), recordList(numbers.map((n) => records[n]), opcode, column.side, sources)],
    ];
    const summary = [h("b", null, briefly(column.classes[number])), conditionLines(conditions)];
    return timing.kind ? folded(summary, body, behind.length <= MOST_UNFOLDED) : body();
  });
  const [text, place, stages] = itinerary ? itineraries[itinerary] : [];
  return [
    timing.kind && h("p.quiet", null, outcomes.length ? `${count(outcomes.length, "outcome")}. LLVM takes the first that holds.` : "No arm can be taken."),
    outcomes,
    itinerary && [h("h4", null, "Itinerary"), h("p", null, text, " ", placeText(place)), outline(stages)],
  ];
}

function hookDetail(hook, column, opcode, sources) {
  const statement = statementOf(hook, column, opcode);
  if (!statement) return h("p", null, "False: no class lists it.");
  return statement.cases.map(([outcome, conditions, written, place]) => [
    h("p", null, h("b", null, outcome)),
    conditions.map(condition),
    h("p.quiet", null, h("code", null, written), " at ", placeText(place)),
    excerpt(sources, place, [data.opcodes[opcode]]),
  ]);
}

function findingLinks(opcode, cpus) {
  const found = data.findings.filter((each) => each.opcodes.includes(opcode)
    && (!cpus || !each.cpus.length || each.cpus.some((cpu) => cpus.includes(cpu))));
  // The filters that would hide the finding go.
  const chosen = chooseColumns(state.cpu);
  const filters = (each) => ({ opcode: "", rule: "", ...(concerns(each, chooseOpcodes(""), chosen) ? {} : { cpu: "" }) });
  const item = (each) => h("li", null, link({ ...filters(each), tab: "Findings", finding: each.fingerprint }, findingTitle(each)));
  return found.length > 0 && [h("h3", null, "Findings"), h("ul.plain", null, found.map(item))];
}

async function cellDetail(tab, column, opcode, sources, cpus) {
  const name = data.opcodes[opcode] ?? OTHER;
  const side = async (each) => {
    const hooks = tab.hook ? [] : data.hooks.filter((hook) => statementOf(hook, each, opcode));
    return [
      each.side && h("h3.side", null, `${each.side}: ${each.name}`),
      tab.hook ? hookDetail(tab.hook, each, opcode, sources) : await timingDetail(each, opcode, sources),
      hooks.map((hook) => [h("h3", null, hook.name), hookDetail(hook, each, opcode, sources)]),
    ];
  };
  const needs = data.requirements[data.needs[opcode]];
  return [
    h("h2", null, tab.hook && `${tab.name}: `, opcode === OTHER ? name : link({ on: "" }, name), ` on ${column.name}`),
    data.examples[opcode] && h("pre", null, data.examples[opcode]),
    cpus.cannotRun(column, opcode) && h("p.quiet", null, `${cpus.cpusOf.get(column).join(", ")} cannot run it: it needs ${needs.join(", ")}.`),
    await Promise.all((data.pairs ? pairOf(column) : [column]).map(side)),
    findingLinks(opcode, column.cpus),
  ];
}

function opcodeDetail(opcode, sources, cpus) {
  const all = chooseColumns("");
  const hooks = data.hooks.filter((hook) => data.columns.some((column) => statementOf(hook, column, opcode)));
  const row = (column) => {
    const timing = timingOf(column, opcode);
    const open = { on: column.key, cpu: cpus.columns.includes(column) ? state.cpu : `${state.cpu} ${column.cpus[0]}` };
    const mark = (hook) => {
      const kind = statementOf(hook, column, opcode)?.kind;
      return h(`td.${kind ?? ""}`, { title: MARKS[kind]?.[1] }, MARKS[kind]?.[0]);
    };
    const figures = Object.keys(FIGURES).map((figure) => h("td", null, figureText(timing, figure)));
    return h(`tbody.${all.cannotRun(column, opcode) ? "unable" : ""}`, null,
      h("tr", null, h("th", { scope: "row" }, link(open, column.label)), figures, hooks.map(mark)),
      h("tr", null, h("td.takes", { colspan: 4 + hooks.length },
        h("div", null, cutList(column.cpus, (cpu) => cpu, 4)),
        timing?.usual.takes ? `takes ${timing.usual.takes}` : timing?.usual.reason)));
  };
  const fusions = (position) => data.fusions.filter((each) => each[position]?.includes(opcode)).map((each) => each.name).join(", ");
  const heading = (text, style = "") => h(`th.${style}`, { scope: "col" }, h("span", null, text));
  return [
    h("h2", null, data.opcodes[opcode], data.pairs ? ", old and new" : " on all CPUs"),
    data.examples[opcode] && h("pre", null, data.examples[opcode]),
    facts({
      Defined: placeLink(definitionOf(sources, opcode, "new") ?? definitionOf(sources, opcode, "old")),
      Needs: data.requirements[data.needs[opcode]].join(", "),
      "First in": fusions("first"),
      "Second in": fusions("second"),
    }),
    h("table.across", null,
      h("thead", null, h("tr", null, heading("Model"), Object.values(FIGURES).map(([text]) => heading(text)), hooks.map((hook) => heading(hook.name, "upright")))),
      data.columns.map(row)),
    findingLinks(opcode),
  ];
}

async function paneContent(tab, cpus) {
  const { on, source } = state;
  const sources = await block("sources");
  if (source) {
    const place = source.split(":").map(Number);
    if (!data.files[place[0]]) return h("p", null, "The page has no such file.");
    return [h("h2", null, placeText(place)), excerpt(sources, place, [], 150) ?? h("p", null, "The page does not quote this line.")];
  }
  const opcode = openRow();
  const column = data.columns.find((each) => each.key === on);
  if (column) return cellDetail(tab, column, opcode, sources, cpus);
  if (opcode !== OTHER) return opcodeDetail(opcode, sources, cpus);
  return [h("h2", null, `${tab.name}: ${OTHER}`), hookDetail(tab.hook, cpus.columns.at(-1), OTHER, sources)];
}

let paneKey = "";

async function showPane(tab, cpus) {
  const pane = byId("pane");
  const isOpen = state.open || state.source;
  const key = isOpen ? JSON.stringify([state.open, state.on, state.source, state.on && tab.name, state.cpu]) : "";
  if (key === paneKey) return;
  paneKey = key;
  pane.ariaBusy = true;
  const content = isOpen && (await paneContent(tab, cpus));
  if (key !== paneKey) return;
  const hadFocus = pane.contains(document.activeElement);
  pane.replaceChildren(h("div", null, content));
  pane.scrollTop = 0;
  pane.ariaBusy = false;
  if (hadFocus) pane.focus();
}
