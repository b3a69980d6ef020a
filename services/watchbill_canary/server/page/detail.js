// One check: what it is, its graph over a range, and its latest results and failures.

import {
  $, age, badge, clock, get, html, latencyChart, milliseconds, percent, place, quiet, show, slowest,
  stateOf, uptimeBar,
} from "./draw.js";

const HOURS = { "1h": 1, "24h": 24, "7d": 168, "30d": 720 };

const facts = (pairs) =>
  html(
    "dl",
    {},
    Object.entries(pairs).map(
      ([name, value]) => value && html("div", {}, html("dt", {}, name), html("dd", {}, value)),
    ),
  );

function table(title, results) {
  const row = (cell, ...values) => html("tr", {}, values.map((value) => html(cell, {}, value)));
  const rows = results.map((it) =>
    row("td", clock(it.time), badge(stateOf(it)), milliseconds(it.duration), it.error || it.message),
  );
  const head = row("th", "Time", "Result", "Took", "Message");
  return rows.length ? [html("h3", {}, title), html("table", {}, head, rows)] : [];
}

function graphs(graph, hours) {
  const [size, now] = [graph.window * 1000, Date.now()];
  const first = Math.floor((now - hours * 3_600_000) / size);
  const slots = Array.from({ length: Math.floor(now / size) - first + 1 });
  for (const point of graph.status) {
    slots[Math.min(Math.max(new Date(point.time) / size - first, 0), slots.length - 1)] = point;
  }
  const { uptime, latency } = graph;
  return [
    facts({
      Uptime: percent(uptime),
      Failures: `${uptime.failed} of ${uptime.passed + uptime.failed}`,
      "Mean latency": milliseconds(latency.rolling1h),
      "95th percentile": graph.window < 3600 && milliseconds(latency.p95),
    }),
    quiet(`Mean latency, from 0 to ${milliseconds(slowest(slots))}`),
    latencyChart(slots),
    uptimeBar(slots),
    html("div", { class: "axis" }, quiet(clock(first * size)), quiet("now")),
  ];
}

export async function drawDetail(checks) {
  const [dialog, at] = [$("detail"), place()];
  const check = checks.find((it) => it.id === at.get("check"));
  if (!check) return dialog.close();
  const range = Object.hasOwn(HOURS, at.get("range")) ? at.get("range") : "1h";
  for (const button of $("ranges").children) {
    button.setAttribute("aria-pressed", button.dataset.range === range);
  }
  const state = stateOf(check);
  show($("detail-name"), check.name);
  show(
    $("facts"),
    html("p", {}, badge(state), !check.paused && ` for ${age(check.last_transition_time)}`),
    check.error && html("pre", { class: state.tone }, check.error),
    check.message && html("pre", {}, check.message),
    facts({
      Canary: `${check.canary_namespace}/${check.canary_name}`,
      Type: check.type,
      Target: check.endpoint,
      Owner: check.owner,
      Severity: check.severity,
      "Last run": `${age(check.last_runtime)} ago`,
    }),
    Object.entries(check.labels).map((pair) => html("span", { class: "chip" }, pair.join("="))),
  );
  if (!dialog.open) {
    for (const id of ["graph", "results"]) $(id).replaceChildren();
    dialog.showModal();
  }
  const [graph, latest, failures] = await Promise.all([
    get("graph", { check: check.id, since: range }),
    get("results", { check: check.id, limit: 5 }),
    get("results", { check: check.id, limit: 10, failed: true }),
  ]);
  if (`${place()}` !== `${at}`) return;
  const earlier = failures[check.id].filter((it) => !latest[check.id].some((l) => l.time === it.time));
  show($("graph"), graphs(graph, HOURS[range]));
  show($("results"), table("Latest results", latest[check.id]), table("Earlier failures", earlier));
}
