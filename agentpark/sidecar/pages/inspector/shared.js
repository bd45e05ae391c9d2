// What the inspector's views share: wording, addresses, filters and polling.
import { api } from "../api.js";
import { cost, count, duration, h, sync } from "../kit.js";
import { href } from "../router.js";
import { complain, field, heading, select, tabs } from "../ui.js";

const POLL_MS = 600;

export const withQuery = (hash, values) => {
  const query = String(new URLSearchParams(Object.entries(values).filter(([, value]) => value)));
  return query ? `${hash}?${query}` : hash;
};
export const runLink = (id, step) => withQuery(href`/runs/${id}`, { step });

// Keep the view's state in the address, without showing the view anew.
export function remember(values) {
  const [hash, query] = location.hash.split("?");
  history.replaceState(null, "", withQuery(hash, { ...Object.fromEntries(new URLSearchParams(query)), ...values }));
}

export const dollars = (value) => cost({ calls: 1, cost: value });

// An unknown price is never shown as zero.
export function price(usage) {
  if (!usage?.unpriced_calls) return cost(usage);
  return usage.known_cost ? `${dollars(usage.known_cost)} + unknown` : "cost unknown";
}

export const took = ({ started, ended }) => (started && ended ? duration(ended - started) : "");
export const when = (seconds) => new Date(seconds * 1000).toLocaleString(undefined, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });
export const typeName = (type) => ({ turn: "model turn", basic_trigger_node: "trigger" })[type] ?? type.replace(/_node$/, "").replaceAll("_", " ");
export const tries = (step) => step.tries > 1 && count(step.tries, "try", "tries");
export const joined = (...facts) => facts.filter(Boolean).join(" · ");

export const facts = (pairs) =>
  h("dl.figures-row", null, pairs.filter((pair) => pair?.[1]).map(([name, value]) => h("div", null, h("dt", null, name), h("dd", null, value))));

export const runsHeading = (current, graph, ...actions) => [
  heading("Runs", {}, actions),
  tabs("Views of runs", [["#/runs", "History"], ["#/runs/-/charts", "Cost and failures"]].map(([hash, label]) =>
    ({ href: withQuery(hash, { graph }), label, current: label === current }))),
];

export function choice(label, name, options, value) {
  const control = select(name, options);
  if (value) control.value = value;
  return field(label, control);
}

export async function graphChoice(value) {
  const { graphs } = await api("/run-graphs");
  return choice("Graph", "graph", [["", "All graphs"], ...new Set([...graphs, value].filter(Boolean))], value);
}

// A form whose values are kept in the address, and given to `onChange`.
export function filters(fields, onChange) {
  const element = h("form.filters", { role: "search", onsubmit: (event) => event.preventDefault() }, fields);
  element.values = () => Object.fromEntries(new FormData(element));
  element.onchange = () => {
    remember(element.values());
    onChange().catch(complain);
  };
  return element;
}

// Call `work` again and again until `signal` aborts. Slow work is called less often. The shell reports a lost connection.
export async function poll(work, signal, every = POLL_MS) {
  for (let spent = 0; ; ) {
    await new Promise((resolve) => setTimeout(resolve, every + 3 * spent));
    if (signal.aborted) return;
    const began = performance.now();
    if (!document.hidden) await work().catch(() => {});
    spent = performance.now() - began;
  }
}

// Gives a function that shows the entries of `make`, unless a later call has overtaken it.
export function latest(element, make) {
  let newest = 0;
  return async (...values) => {
    const own = ++newest, entries = await make(...values);
    if (own === newest) sync(element, entries);
  };
}
