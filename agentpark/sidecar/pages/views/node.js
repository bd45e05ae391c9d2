// One node: its chat, with its settings, connections, files and memory beside it or, on narrow screens, in tabs.
import { chat, clearMemory } from "../chat.js";
import { h, refusal } from "../kit.js";
import { LiveGraph } from "../live.js";
import { GraphFile, nodeConnections, nodeSettings } from "../node-settings.js";
import { go, href } from "../router.js";
import { button, confirm, heading, tabs } from "../ui.js";

const PANES = {
  settings: { label: "Settings", make: nodeSettings },
  connections: { label: "Connections", make: nodeConnections },
  files: { label: "Files", make: async (file, name) => (await import("./files.js")).filePane(file.node(name).settings.working_path ?? "") },
  memory: { label: "Memory", isKept: false, make: async (file, node) => (await import("./memory.js")).memoryPane({ graph: file.id, node }) },
};

export default async function nodeView({ params: { graph, node: name, pane = "chat" }, signal }) {
  const file = await GraphFile.read(graph), node = file.node(name);
  const panes = Object.entries(PANES).filter(([id]) => id !== "memory" || node.type_id === "agent_node");
  const live = new LiveGraph(graph, signal), made = {};
  const body = h("div.body"), narrowTabs = h("div.pane-tabs"), side = h("aside.pane", { "aria-label": "Details" }, h("nav.tabs"), body);
  const split = h("div.split", null, await chat(live, file, name, signal), side);

  // Panes change in place, so that a draft and a half-filled form stay.
  async function show(next) {
    const shown = next in PANES ? next : "settings";
    const links = (all, current) => all.map(([id, { label }]) => ({ href: href`/graphs/${graph}/nodes/${name}/${id}`, label, current: id === current }));
    split.dataset.pane = next;
    narrowTabs.replaceChildren(tabs("Parts of this node", links([["chat", { label: "Chat" }], ...panes], next)));
    side.firstChild.replaceWith(tabs("Details of this node", links(panes, shown)));
    if (PANES[shown].isKept === false) delete made[shown];
    const content = await (made[shown] ??= PANES[shown].make(file, name, signal).catch((error) => (delete made[shown], refusal(error.message))));
    if (split.dataset.pane === next) body.replaceChildren(content);
  }

  function onclick(event) {
    const link = event.target.closest(".tabs a"), place = link?.parentNode.parentNode;
    if (!link || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    history.replaceState(null, "", link.hash);
    show(link.hash.split("/").at(-1));
    place.querySelector("[aria-current]").focus();
  }

  const deleteNode = () =>
    confirm(`Delete ${name}?`, "Its cell is removed from the notebook, and the nodes that it feeds are disconnected.", "Delete", async () => {
      await file.edit({ op: "delete", node: name });
      go(href`/graphs/${graph}`);
    });
  const reload = () => file.reload().catch(() => {}); // a save would say what is wrong
  let shape;
  live.addEventListener("change", () => {
    const now = JSON.stringify([live.names, live.bar?.edges]);
    if (shape && shape !== now) reload();
    shape = now;
  });
  addEventListener("focus", reload, { signal });
  show(pane);
  return h("div.page.fill", { onclick },
    heading(name, { back: [href`/graphs/${graph}`, graph], about: `${node.type} in ${graph}` },
      node.type_id === "agent_node" && button("Clear memory", () => clearMemory(graph, name)),
      button("Delete node", deleteNode, { icon: "trash", bare: true })),
    narrowTabs, split);
}
