// Elements, charts and units. Text only ever becomes a text node, so no target can write markup.

export const $ = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat().filter(Boolean));
  return element;
}

export const html = (tag, attributes, ...children) =>
  filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
export const quiet = (text, tag = "p") => html(tag, { class: "quiet" }, text);

/** Replaces the children, unless they are the same. Keeps the focus and any selected text. */
export function show(parent, ...children) {
  const next = filled(parent.cloneNode(), {}, children);
  const selection = getSelection();
  const selecting = !selection.isCollapsed && parent.contains(selection.anchorNode);
  if (next.isEqualNode(parent) || (selecting && parent.closest("dialog"))) return;
  const focused = parent.contains(document.activeElement) && document.activeElement.id;
  parent.replaceChildren(...next.childNodes);
  if (focused) $(focused)?.focus({ preventScroll: true });
}

export async function get(path, query = []) {
  const url = `api/${path}?${new URLSearchParams(query)}`;
  const reply = await fetch(url, { signal: AbortSignal.timeout(10_000) });
  if (!reply.ok) throw new Error((await reply.json().catch(() => ({}))).error ?? reply.statusText);
  return reply.json();
}

/** The address holds the whole state of the page, so that a link shows a colleague the same. */
export const place = () => new URLSearchParams(location.hash.slice(1));
export function link(changes) {
  const next = place();
  for (const [name, value] of Object.entries(changes)) {
    if (value) next.set(name, value);
    else next.delete(name);
  }
  return `#${next}`;
}

const STATES = {
  failing: { tone: "unhealthy", text: "✕ Failing", rank: 0 },
  invalid: { tone: "warning", text: "! Invalid", rank: 1 },
  paused: { tone: "paused", text: "‖ Paused", rank: 3 },
  passing: { tone: "healthy", text: "✓ Passing", rank: 2 },
};
/** Of a check or of one result. */
export function stateOf(it) {
  if (it.paused) return STATES.paused;
  if (it.invalid) return STATES.invalid;
  return it.status === true || it.status === "healthy" ? STATES.passing : STATES.failing;
}
export const badge = ({ tone, text }) => html("span", { class: `state ${tone}` }, text);

export const clock = (time) => new Date(time).toLocaleString();
export const milliseconds = (value) =>
  value < 1000 ? `${+value.toFixed(value < 10 ? 1 : 0)} ms` : `${(value / 1000).toFixed(1)} s`;
/** Rounded down, so that a failure never shows as 100%. */
export const percent = ({ passed, failed }) =>
  passed + failed ? `${Math.floor((10_000 * passed) / (passed + failed)) / 100}%` : "–";
export function age(time) {
  const seconds = Math.max((Date.now() - new Date(time)) / 1000, 0);
  const units = [[86400, "d"], [3600, "h"], [60, "min"]];
  const [size, unit] = units.find(([size]) => seconds >= size) ?? [1, "s"];
  return `${Math.floor(seconds / size)} ${unit}`;
}

const chart = (slots, label, kind, ...children) =>
  svg(
    "svg",
    { viewBox: `0 0 ${slots.length} 100`, preserveAspectRatio: "none", role: "img", "aria-label": label, class: kind },
    ...children,
  );

/** `slots` are results or windows, oldest first, with undefined for a gap. */
export function uptimeBar(slots) {
  const failed = slots.filter((slot) => slot && !slot.status).length;
  const bars = slots.map((slot, x) => {
    if (!slot) return svg("rect", { x, y: 40, width: 0.75, height: 60 });
    const { tone, text } = stateOf(slot);
    const verdict = slot.count ? `${slot.passed} of ${slot.count} passed` : text;
    const title = [clock(slot.time), verdict, milliseconds(slot.duration), slot.error];
    const y = slot.status ? 25 : 0; // so that a failure stands out without its colour
    const shape = { x, y, width: 0.75, height: 100 - y, class: tone };
    return svg("rect", shape, svg("title", {}, title.filter(Boolean).join("\n")));
  });
  return chart(slots, `${failed} of ${slots.filter(Boolean).length} with a failure`, "uptime", bars);
}

export const slowest = (slots) => Math.max(0, ...slots.map((slot) => slot?.duration ?? 0));

export function latencyChart(slots) {
  const top = slowest(slots) || 1;
  let [line, dots] = ["", ""];
  slots.forEach((slot, x) => {
    if (!slot) return;
    const point = `${x + 0.4} ${(95 - (90 * slot.duration) / top).toFixed(1)}`;
    line += `${slots[x - 1] ? "L" : "M"}${point}`;
    if (!slots[x - 1] && !slots[x + 1]) dots += `M${point}h0`;
  });
  const paths = [svg("path", { d: line }), svg("path", { d: dots, class: "dots" })];
  return chart(slots, `Latency, up to ${milliseconds(top)}`, "latency", paths);
}
