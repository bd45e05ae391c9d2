// What the views of a graph share: its title, its tabs and its controls.
import { api, path, pc, post, remove } from "./api.js";
import { h, icon, mark } from "./kit.js";
import { readGraphs } from "./park.js";
import { go, href, route } from "./router.js";
import { ask, button, chip, confirm, field, heading, input, select, tabs, toast } from "./ui.js";
import { VIEWS } from "./views.js";

export const startedChip = ({ started, error }) => started && chip(error ? "old version" : "started", error ? "stale" : "done");
export const graphMark = (graph) => [startedChip(graph), graph.state !== "idle" && mark(graph.state)];

export function newGraph() {
  const fields = [
    field("Name", input("id", { required: true }), "Letters, digits, _ and -."),
    field("Begin with", select("empty", [["", "A trigger and an agent"], ["yes", "Nothing"]])),
  ];
  return ask("New graph", fields, "Create", async ({ id, empty }) => {
    const file = await post("/graphs", { id: id.trim(), empty: !!empty });
    await readGraphs();
    go(href`/graphs/${file.id}`);
  });
}

const deleteGraph = (graph) =>
  confirm(`Delete ${graph}?`, "It is stopped, and its file moves to memories/trash. Its runs and memory stay.", "Delete", async () => {
    await remove(path`/graphs/${graph}`);
    await readGraphs();
    toast(`Deleted ${graph}`);
    go("#/");
  });

// A remote's editor and apps open at its own address.
export const origin = async () => (pc ? (await api("/remotes", { local: true })).remotes.find(({ id }) => id === pc).url : "");

function editorLink(graph) {
  const link = h("a.button.wide", { target: "_blank" }, icon("edit"), "Open in editor");
  origin().then((base) => (link.href = `${base}/edit/?file=${encodeURIComponent(`${graph}.py`)}`), () => link.remove());
  return link;
}

// The top of each view that has a `tab`.
export function graphHeading(graph, ...actions) {
  const links = VIEWS.filter((view) => view.tab).map((view) =>
    ({ href: `#${view.path.replace(":graph", encodeURIComponent(graph))}`, label: view.tab, current: view.tab === route.view.tab, wide: view.wide }));
  const trash = button("Delete graph", () => deleteGraph(graph), { icon: "trash", bare: true });
  return [heading(graph, { back: ["#/", "graphs"] }, actions, editorLink(graph), trash), links.length > 1 && tabs("Views of this graph", links)];
}
