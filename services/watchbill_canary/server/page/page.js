// The list of checks, its filters, and the loop that keeps everything current.

import { drawFacts, drawHistory } from "./detail.js";
import {
  $, STATES, age, badge, clock, get, html, latencyChart, link, milliseconds, news, percent, place,
  quiet, show, since, stateOf, uptimeBar,
} from "./draw.js";
import { drawIncidents, drawMaintenance } from "./incidents.js";
import { drawTree, healthOf } from "./tree.js";

const PAGE = 50;
const BARS = 50;
const filters = $("filters");
const recent = new Map();
let checks = [];
let roots = [];
let incidents = { incidents: [] };
let maintenance = [];
let silenced = new Set();
let limit = PAGE;
let heard = null;
let pressed = false;
let typing = null;

const OF_HEALTH = { healthy: "passing", unhealthy: "failing", warning: "failing", unknown: "unknown" };

/** Whether the filters let a check or a component through. */
function wanted(it) {
  const at = place();
  const labels = Object.entries(it.labels).map((pair) => pair.join("="));
  const fields = [it.name, it.namespace, it.canary_namespace, it.canary_name, it.type, it.endpoint, it.owner];
  const text = [...fields, ...labels, it.error, it.message].join(" ").toLowerCase();
  const hasLabel = (term) => {
    const [key, value] = term.split(/=(.*)/);
    return Object.hasOwn(it.labels, key) && (value === undefined || it.labels[key] === value);
  };
  const terms = (name) => (at.get(name) ?? "").split(/[\s,]+/).filter(Boolean);
  return (
    [null, it.namespace].includes(at.get("namespace")) &&
    [null, it.state ? stateOf(it).name : OF_HEALTH[healthOf(it)]].includes(at.get("state")) &&
    terms("label").every(hasLabel) &&
    terms("q").every((word) => text.includes(word.toLowerCase()))
  );
}

function row(check) {
  const state = stateOf(check);
  const results = recent.get(check.id) ?? [];
  const slots = Array.from({ length: BARS }, (_, x) => results[BARS - 1 - x]);
  const said = check.error || check.message;
  const cell = (...children) => html("div", {}, ...children);
  const ran = check.last_runtime && `${age(results[0]?.time ?? check.last_runtime)} ago`;
  return html("li", { id: `li/${check.id}` }, html(
    "a",
    { id: check.id, class: `check ${state.tone}`, href: link({ check: check.id }) },
    cell(badge(state), quiet(since(check)), silenced.has(check.id) && quiet("in maintenance")),
    cell(html("strong", {}, check.name), quiet(`${check.namespace} / ${check.canary_name} · ${check.type}`)),
    cell(uptimeBar(slots), html("div", { class: "axis" }, quiet(`${percent(check.uptime)} in 1 h`), quiet(ran))),
    cell(latencyChart(slots), check.latency.p95 > 0 && quiet(`p95 ${milliseconds(check.latency.p95)}`)),
    said && html("p", { class: "said" }, said),
  ));
}

/** Of all checks, whatever the filters hide. */
function drawVerdict(trouble) {
  news.current = !trouble;
  const count = (name) => checks.filter((check) => stateOf(check).name === name).length;
  const [failing, invalid, unknown, passing, paused] = Object.keys(STATES).map(count);
  const of = (n) => `${n.toLocaleString()} ${n === 1 ? "check" : "checks"}`;
  const [tone, colour, text] =
    trouble ? ["unknown", "gray", "Status unknown"]
    : failing ? ["unhealthy", "crimson", `${of(failing)} failing`]
    : invalid ? ["warning", "orange", `${of(invalid)} invalid`]
    : unknown ? ["unknown", "gray", `${of(unknown)} unknown`]
    : passing ? ["healthy", "seagreen", `${of(passing)} passing`]
    : ["unknown", "gray", "No checks are running"];
  $("verdict").className = tone;
  show($("verdict"), text);
  document.title = `${text} · Watchbill`;
  const dot = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 2 2"><circle cx="1" cy="1" r="1" fill="${colour}"/></svg>`;
  $("icon").href = `data:image/svg+xml,${encodeURIComponent(dot)}`;
  const parts = Object.entries({ failing, invalid, unknown, passing, paused }).filter(([, n]) => n);
  const updated = heard ? [`updated ${new Date(heard).toLocaleTimeString(undefined, { timeZoneName: "short" })}`] : [];
  show($("counts"), [...parts.map(([name, n]) => `${n} ${name}`), ...updated].join(" · "));
  show($("trouble"), trouble);
  $("trouble").hidden = !trouble;
  document.body.classList.toggle("stale", Boolean(trouble));
}

function drawFilters() {
  const at = place();
  const options = (values) => [...new Set(values)].filter(Boolean).sort().slice(0, 1000)
    .map((value) => html("option", { value }, value));
  const namespaces = [...checks, ...roots].map((it) => it.namespace).concat(at.get("namespace"));
  show(filters.elements.namespace, html("option", { value: "" }, "All namespaces"), options(namespaces));
  show($("labels"), options(checks.flatMap((it) => Object.entries(it.labels).map((pair) => pair.join("=")))));
  for (const name of ["q", "state", "namespace", "label"]) {
    const [field, value] = [filters.elements[name], at.get(name) ?? ""];
    if (field.value !== value) field.value = value;
  }
  for (const button of filters.querySelectorAll("[data-view]")) {
    button.setAttribute("aria-pressed", button.dataset.view === (at.get("view") ?? ""));
  }
}

/** Draws from what has been fetched, and gives the checks that are listed. */
function draw() {
  const isTree = place().get("view") === "topology";
  const matching = isTree ? [] : checks.filter(wanted);
  const listed = matching.slice(0, limit);
  if (pressed) return listed; // a row that moved now would take the click away
  drawFilters();
  const ids = new Set(matching.map((check) => check.id));
  drawIncidents(incidents, (id) => ids.has(id));
  drawMaintenance(maintenance.filter((it) => [null, it.namespace].includes(place().get("namespace"))));
  show($("checks"), listed.map(row));
  $("tree").hidden = !isTree;
  $("empty").hidden = Boolean(isTree ? drawTree(roots, wanted) : listed.length);
  const none = isTree ? "No Topology has been built." : "There are no checks. Create a Canary.";
  show($("empty"), (isTree ? roots : checks).length ? "Nothing matches these filters." : none);
  $("more").hidden = matching.length <= limit;
  show($("more"), `Show more (${(matching.length - listed.length).toLocaleString()} left)`);
  return listed;
}

async function refresh({ summary = true } = {}) {
  try {
    if (summary) {
      const asked = [get("summary"), get("incidents", { state: "open", limit: 1000 }), get("maintenance")];
      const [reply, ...alerts] = await Promise.all(asked);
      [incidents, { maintenance }] = alerts;
      silenced = new Set(maintenance.flatMap((it) => it.checks));
      const name = (it) => `${it.namespace} ${it.canary_name} ${it.name}`;
      const { compare } = new Intl.Collator(undefined, { numeric: true });
      checks = reply.checks_summary.sort(
        (a, b) => STATES[a.state].rank - STATES[b.state].rank || compare(name(a), name(b)),
      );
      heard = Date.now();
      drawVerdict(reply.stale ? "Results are not being stored, so this page is out of date." : "");
    }
    if (document.hidden) return; // the tab's title and icon are all that shows
    if (place().get("view") === "topology") roots = (await get("topology", { depth: 100 })).components;
    const listed = draw();
    const open = heard && drawFacts(checks);
    if (open) await drawHistory(open);
    for (let start = 0; start < listed.length; start += PAGE) {
      const query = listed.slice(start, start + PAGE).map((check) => ["check", check.id]);
      const found = await get("results", [...query, ["limit", BARS]]);
      for (const [id, results] of Object.entries(found)) recent.set(id, results);
    }
    draw();
  } catch (error) {
    drawVerdict(`Cannot update: ${error.message}.${heard ? ` This is how it was at ${clock(heard)}.` : ""}`);
    draw();
    if (heard) drawFacts(checks);
  }
}

/** Each view is a step in the browser's history, and so is all that is typed into one field. */
function go(changes, field = null) {
  const next = link(changes);
  if (next !== `#${place()}`) history[field && field === typing ? "replaceState" : "pushState"](null, "", next);
  typing = field;
  draw();
  refresh({ summary: false });
}

filters.addEventListener("submit", (event) => event.preventDefault());
filters.addEventListener("input", ({ target }) => {
  limit = PAGE;
  go({ [target.name]: target.value }, target.matches("input") ? target : null);
});
document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-view], [data-range]")) go({ ...target.dataset });
});
document.querySelector("main").addEventListener("pointerdown", ({ button }) => (pressed = !button));
for (const name of ["pointerup", "pointercancel", "blur"]) {
  addEventListener(name, () => setTimeout(() => (pressed = false))); // the click comes first
}
$("more").addEventListener("click", () => {
  limit += PAGE;
  go({});
});
$("detail").addEventListener("close", () => {
  if ($("detail").open) return; // Forward has opened it again already
  if (place().has("check")) go({ check: "", range: "" });
  $($("detail").dataset.check)?.focus();
});
document.addEventListener("keydown", (event) => {
  if (event.target.matches("input, select") || $("detail").open) return;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const rows = [...document.querySelectorAll(".check")];
  const step = { j: 1, k: -1 }[event.key];
  if (step) rows[rows.indexOf(document.activeElement) + step]?.focus();
  if (event.key === "/") {
    event.preventDefault();
    filters.elements.q.focus();
  }
});
addEventListener("hashchange", () => {
  [pressed, typing] = [false, null];
  draw();
  if (heard) drawFacts(checks);
  refresh({ summary: false });
});
document.addEventListener("visibilitychange", () => refresh());

// Somebody who has just logged in goes on where their link pointed.
if (sessionStorage.getItem("place")) history.replaceState(null, "", sessionStorage.getItem("place"));
sessionStorage.removeItem("place");
get("me").then(({ user }) => {
  $("user").hidden = !user;
  show($("user").firstElementChild, user);
}, () => {}); // the loop below reports a service that does not answer

for (;;) {
  await refresh();
  // A large summary is asked for less often: every 10 s with 10,000 checks.
  await new Promise((resolve) => setTimeout(resolve, Math.max(2000, checks.length)));
}
