// Cost and failures by day, graph and model.
import { api } from "../api.js";
import { count, h, keep, number, paged } from "../kit.js";
import { empty } from "../ui.js";
import { choice, dollars, facts, filters, graphChoice, joined, latest, price, runsHeading, withQuery } from "./shared.js";

const PERIODS = [7, 30, 90].map((days) => [days, `Last ${days} days`]);
const dayName = (day) => new Date(`${day}T12:00`).toLocaleDateString(undefined, { month: "short", day: "numeric" });
const unpriced = ({ unpriced_calls: calls }) => calls > 0 && `${count(calls, "call")} without a price`;
const costText = (row) => joined((row.known_cost || !row.unpriced_calls) && (row.calls || row.known_cost ? dollars(row.known_cost) : "no calls"), unpriced(row));
const failedText = ({ failed, runs }) => (runs ? `${number(failed)} of ${count(runs, "run")} failed` : "no runs");

function part(kind, share) {
  const element = h("span.part", { "data-kind": kind });
  element.style.setProperty("--share", share);
  return share > 0 && element;
}

// The least of 1, 2, 4, 6, 8 or 10 times a power of ten that holds the value, so that its half is round too.
function ceiling(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return [1, 2, 4, 6, 8, 10].find((times) => times * unit >= value) * unit;
}

const panel = (title, legend, ...content) =>
  h("section.chart", { "aria-label": title },
    h("div.chart-head", null, h("h2", null, title), h("div.legend", null, legend.filter(Boolean).map(([kind, text]) => h("span", null, h("span.part", { "data-kind": kind }), text)))),
    content);

// One tab stop, with the arrow keys between the days. Each day leads to its runs.
function columns(days, { top, scale, parts, describe, filter }) {
  const readout = h("p.readout", { "aria-hidden": "true" });
  const tell = (day) => (readout.textContent = `${dayName(day.name)}: ${describe(day)}`);
  const links = days.map((day, i) => h("a", {
    href: withQuery("#/runs", { ...filter, from: day.name, to: day.name }), tabindex: i === days.length - 1 ? 0 : -1,
    "aria-label": `${dayName(day.name)}: ${describe(day)}`, onfocus: () => void tell(day), onpointerenter: () => void tell(day),
  }, parts(day)));
  const plot = h("div.plot", null, links);
  plot.onkeydown = (event) => {
    const next = { ArrowLeft: event.target.previousSibling, ArrowRight: event.target.nextSibling, Home: links[0], End: links.at(-1) }[event.key];
    if (!next) return;
    event.preventDefault();
    [event.target.tabIndex, next.tabIndex] = [-1, 0];
    next.focus();
  };
  tell(days.at(-1));
  const ends = [days[0], days[days.length >> 1], days.at(-1)].map((day) => h("span", null, dayName(day.name)));
  return [h("div.columns", null, h("div.scale", null, [top, top / 2, 0].map((value) => h("span", null, top ? scale(value) : ""))), plot, h("div.ends", null, ends)), readout];
}

function ranking(rows, { size, parts, describe, link, ifNone }) {
  if (!rows.length) return h("p.hint", null, ifNone);
  const top = Math.max(...rows.map(size)) || 1;
  const line = (row) =>
    h("div.ranked", null, h(link && row.name ? "a.name" : "span.name", { href: link && row.name && link(row), title: row.name }, row.name || "Pruned runs"),
      h("span.amount", null, describe(row)), h("span.meter", null, parts(row, top)));
  return paged(8, (shown) => shown.map((row) => [row.name, line, row]))(rows);
}

function charts({ total, days, graphs, models }, graph) {
  if (!total.runs && !total.calls) return empty("Nothing ran in these days.");
  const unknown = total.unpriced_calls > 0 && ["unknown", "price unknown"];
  const flag = (row) => row.unpriced_calls > 0 && part("unknown", 1);
  const mostCost = Math.max(...days.map((day) => day.known_cost)), costTop = mostCost && ceiling(mostCost);
  const runTop = ceiling(Math.max(2, ...days.map((day) => day.runs)));
  const byCost = (rows) => rows.filter((row) => row.calls || row.known_cost || row.unpriced_calls).sort((a, b) => b.known_cost - a.known_cost || b.calls - a.calls);
  const byFailures = (rows) => rows.filter((row) => row.failed).sort((a, b) => b.failed - a.failed);
  const costs = { size: (row) => row.known_cost, parts: (row, top) => [part("cost", row.known_cost / top), flag(row)], describe: price, ifNone: "No model was called." };
  const failures = { size: (row) => row.failed, parts: (row, top) => part("failed", row.failed / top) };
  const runsOf = (status) => (row) => withQuery("#/runs", { graph: row.name, status, from: days[0].name });
  return h("div.stack.charts", null,
    facts([
      ["Cost", price(total) || "no calls"],
      ["Model calls", number(total.calls)],
      ["Without a price", total.unpriced_calls && number(total.unpriced_calls)],
      ["Tokens", number(total.total_tokens)],
      ["Runs", number(total.runs)],
      ["Failed", `${number(total.failed)}${total.failed ? ` (${+((100 * total.failed) / total.runs).toPrecision(2)}%)` : ""}`],
    ]),
    h("div.two", null,
      panel("Cost by day", [["cost", "known cost"], unknown], columns(days, {
        top: costTop, scale: (value) => `$${value && costTop < 2 ? value.toFixed(Math.max(2, Math.ceil(-Math.log10(costTop / 2)))) : number(value)}`, parts: (day) => [part("cost", day.known_cost / costTop), flag(day)], describe: costText, filter: { graph },
      })),
      panel("Failures by day", [["failed", "failed"], ["other", "other runs"]], columns(days, {
        top: runTop, scale: number, parts: (day) => [part("failed", day.failed / runTop), part("other", (day.runs - day.failed) / runTop)], describe: failedText, filter: { graph },
      })),
      panel("Cost by graph", [], ranking(byCost(graphs), { ...costs, link: runsOf() })),
      panel("Failures by graph", [], ranking(byFailures(graphs), { ...failures, describe: failedText, link: runsOf("failed"), ifNone: "No run failed." })),
      panel("Cost by model", [], ranking(byCost(models), costs)),
      panel("Failures by model", [], ranking(byFailures(models), {
        ...failures, describe: (row) => `${number(row.failed)} of ${count(row.calls + row.failed, "turn")} failed`, ifNone: "No model turn failed.",
      }))));
}

export default async function chartsView({ query }) {
  const body = h("div"), zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const show = latest(body, async () => {
    const { graph, days } = form.values(), made = charts(await api("/trends", { query: { graph: graph || null, days: days || 30, zone } }), graph);
    return [[made, keep, made]];
  });
  const form = filters([await graphChoice(query.get("graph")), choice("Period", "days", PERIODS, query.get("days") ?? 30)], show);
  await show();
  return h("div.page", null, runsHeading("Cost and failures", query.get("graph")), form, body);
}
