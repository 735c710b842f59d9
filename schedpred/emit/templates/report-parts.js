// Small parts of the page. Text from a model only ever becomes a text node or an attribute's value.
function h(name, attributes, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  for (const [key, value] of Object.entries(attributes ?? {})) {
    if (value !== undefined && value !== null && value !== false) element.setAttribute(key, value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}

const joined = (parts, separator = ", ") => parts.flatMap((part, i) => (i ? [separator, part] : [part]));

// Its address is worked out when it is used, since the rest of the state may have changed by then.
function link(change, ...children) {
  return Object.assign(h("a", { href: addressOf({ ...state, ...change }) }, children), { change });
}

const opcodeLink = (opcode, on) => link({ ...CLOSED, open: data.opcodes[opcode], on }, h("code", null, data.opcodes[opcode]));

function cutList(items, show, most = 12) {
  const list = h("span", null, joined(items.slice(0, items.length > most + 1 ? most : undefined).map(show)));
  if (items.length > most + 1) {
    const more = h("button.more", null, `and ${numeral(items.length - most)} more`);
    more.onclick = () => {
      const rest = h("span", { tabindex: -1 }, joined(items.slice(most).map(show)));
      more.replaceWith(rest);
      rest.focus({ preventScroll: true });
    };
    list.append(", ", more);
  }
  return list;
}

// A long path may break after a folder, and never within the file's name or the line number.
function placeText(place) {
  if (!place) return null;
  const [file, line] = place;
  const parts = `${data.files[file]}${line ? `:${line}` : ""}`.split(/(?<=\/)/);
  return h("span.place", null, joined(parts.map((part) => h("span", null, part)), null).map((part) => part ?? h("wbr")));
}

const placeLink = (place) => place && link({ ...CLOSED, source: `${place[0]}:${place[1]}` }, placeText(place));

// The declaration's first line, and those around the one that names `wanted`.
function excerpt(sources, place, wanted = [], most = 7) {
  const { lines, ends } = (place && sources.files[place[0]]) ?? {};
  const first = place?.[1];
  if (!ends?.[first]) return null;
  const numbers = range(ends[first] - first + 1).map((i) => first + i);
  const names = (line, text) => (/\W/.test(text) ? line.includes(text) : line.split(/\W/).includes(text));
  const marked = wanted.filter(Boolean).map((text) => numbers.find((n) => names(lines[n], text))).find(Boolean) ?? first;
  const start = Math.max(first, Math.min(marked - (most >> 1), ends[first] - most + 1));
  const shown = numbers.filter((n) => n === first || (n >= start && n < start + most));
  const indent = Math.min(...shown.filter((n) => lines[n]).map((n) => lines[n].search(/\S/)));
  return h("pre.source", null, shown.map((n) => [
    h(`span.${n === marked ? "marked" : ""}`, { "data-line": n }, lines[n].slice(indent).replace(/^ {9,}/, "        ").replace(/(\S) {3,}/g, "$1  ")),
    n < ends[first] && !shown.includes(n + 1) && h("span.elided", null, "⋮"),
  ]));
}

// Conditions have their C++ between backticks.
const condition = (text) => h("p.when", null, text.split("`").map((part, i) => (i % 2 ? h("code", null, part) : part)));

const outline = (entries) => entries.length > 0 && h("ul.outline", null, entries.map(([text, place, children]) =>
  h("li", null, text, " ", placeLink(place), outline(children))));

const facts = (pairs) => h("dl", null, Object.entries(pairs).map(([term, value]) =>
  (value || value === 0) && [h("dt", null, term), h("dd", null, value)]));

function folded(summary, build, open) {
  const details = h("details", null, h("summary", null, summary));
  const fill = () => details.open && details.children.length === 1 && details.append(h("div", null, build()));
  details.open = open;
  details.addEventListener("toggle", fill);
  fill();
  return details;
}

const SEVERITY_SIGNS = { error: "✖", warning: "▲", note: "ℹ" };
const severity = (name) => h(`b.badge.${name}`, null, `${SEVERITY_SIGNS[name]} ${name}`);

const MARKS = {
  always: ["●", "whatever the operands"],
  conditional: ["◐", "under a condition"],
  opaque: ["?", "depends on C++"],
  never: ["○", "listed, but never"],
  gap: ["✕", "missing, though the others mostly have it"],
};

function figureText(timing, figure) {
  const bounds = timing?.bounds[figure];
  if (!bounds) return timing ? "–" : "";
  // LLVM marks an unknown latency by a negative one.
  const text = (value) => (value < 0 ? "?" : figure === "rthroughput" ? value.toFixed(2) : `${value}`);
  return distinct(bounds.map(text)).join("–");
}

const pressureText = (cycles) => `${cycles}`.replace(/^0\./, ".");
const heat = (value, steps) => `heat${steps.filter((step) => value > step).length}`;
const pressureHeat = (cycles) => heat(cycles, [0, 0.26, 0.51, 1, 4]);
const HEAT_STEPS = { latency: [1, 3, 6, 12, 30], uops: [1, 2, 4, 8, 20], rthroughput: [0.5, 1, 2, 5, 15] };
