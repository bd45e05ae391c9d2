// The graphs with their state. A park that cannot answer yet gets the first-visit steps above them.
import { newGraph, startedChip } from "../graphs.js";
import { badge, h, icon, sync } from "../kit.js";
import { park, readGraphs } from "../park.js";
import { isSetUp, readProviders, readSection } from "../providers.js";
import { href } from "../router.js";
import { button, heading, linkRow, row } from "../ui.js";
import { VIEWS } from "../views.js";

const changed = (graph) => `Changed ${new Date(graph.updated_at.slice(0, 19).replace(" ", "T")).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" })}`;
const graphRow = (graph) => linkRow(href`/graphs/${graph.id}`, graph.id, graph.error ?? changed(graph), startedChip(graph), badge(graph.state));

const invitation = () =>
  h("div.list.invite", null, row("New here?", "Pick an example and get a first answer.", h("a.button", { href: "#/welcome" }, icon("run"), "Get started")));

// What the phone's bottom bar has no room for.
const elsewhere = () =>
  h("nav.list.narrow", { "aria-label": "More" }, VIEWS.filter((view) => view.nav && view.wide).map(({ path, title }) => linkRow(`#${path}`, title)));

export default async function home(context) {
  const [graphs, providers, defaults] = await Promise.all([readGraphs(), readProviders(), readSection("defaults").catch(() => ({}))]); // Settings says what is wrong
  const rows = h("div.list");
  const render = () => sync(rows, park.graphs.map((graph) => [graph.id, graphRow, graph]));
  park.addEventListener("change", render, { signal: context.signal });
  render();
  const add = button("New graph", newGraph, { icon: "plus" });
  const isUsed = graphs.some((graph) => graph.started || !["idle", "failed"].includes(graph.state));
  const hasModel = defaults.default_provider || providers.some(isSetUp);
  if (isUsed || (graphs.length && hasModel)) return h("div.page", null, heading("Graphs", {}, add), !(isUsed && hasModel) && invitation(), rows, elsewhere());
  const page = await (await import("./welcome.js")).default(context);
  page.append(h("section.stack.own-graphs", null, h("div.bar-row", null, h("h2.titles", null, "Your graphs"), add), rows), elsewhere());
  return page;
}
