// What is shown beside the canvas for the selected box.
import { buttons, h, refusal, sync } from "../kit.js";
import { nodeConnections, nodeSettings } from "../node-settings.js";
import { href } from "../router.js";
import { button } from "../ui.js";

const PANES = {
  Settings: ({ file, name, signal }) => nodeSettings(file, name, signal),
  Output: async ({ live, name }) => live.card(name),
  Wires: ({ file, name, signal }) => nodeConnections(file, name, signal),
  Memory: async ({ file, name }) => (await import("../views/memory.js")).memoryPane({ graph: file.id, node: name }),
  Files: async ({ file, name }) => (await import("../views/files.js")).filePane(file.node(name).settings.working_path ?? ""),
};
const NEEDS_A_LOOK = ["waiting", "unknown", "failed"];

export class Panel {
  element = h("aside.details", { "aria-label": "Selected node", hidden: true });
  #tab = "Settings";
  #name = null;
  #shown; // { name, tab, content, stop }
  #unsaved = new Map(); // half-filled forms, which wait for the person to come back
  #body = h("div.body", { role: "tabpanel" });
  #controls = h("div.run-controls");
  #tabs = h("div.tablist", { role: "tablist" }, Object.keys(PANES).map((tab) => h("button", { role: "tab", onclick: () => this.open(tab) }, tab)));

  constructor({ file, live, commands, close, signal }) {
    Object.assign(this, { file, live, commands, close, signal });
    live.addEventListener("change", () => this.#showRun());
    live.wired(this.#controls).addEventListener("act", ({ detail }) => this.#controls.dispatchEvent(new CustomEvent("action", { detail: { ...detail, node: this.#name } })));
    this.#tabs.onkeydown = ({ key, target }) => {
      const next = { ArrowRight: target.nextSibling, ArrowLeft: target.previousSibling }[key];
      next?.focus();
      next?.click();
    };
    const isUnsaved = (pane) => pane?.content?.isChanged?.() && file.box(pane.name);
    addEventListener("beforeunload", (event) => [this.#shown, ...this.#unsaved.values()].some(isUnsaved) && event.preventDefault(), { signal });
  }

  show(box) {
    this.element.hidden = !box;
    const name = box?.kind === "node" ? box.id : null;
    if (name && name === this.#name) return;
    this.#name = name;
    this.#putAway();
    if (!box) return;
    const tool = (label, picture, work) => button(label, work, { icon: picture, bare: true });
    const head = (title, about, ...tools) => h("div.details-head", null, h("div.titles", null, h("h2", null, title), h("p.hint", null, about)), tools, tool("Close", "close", this.close));
    if (!name) {
      const note = h("p.hint", null, "Plain Python runs between the nodes. Change it in the editor.");
      return this.element.replaceChildren(head(box.label, `Python cell at line ${box.line}`), h("div.body.stack", null, h("pre", null, box.code), note));
    }
    const inner = box.type === "Subgraph" && box.children && this.file.node(name).settings.graph;
    const about = [box.type, /^[\w -]+$/.test(inner || "") && [" of ", h("a", { href: href`/graphs/${inner}/canvas` }, inner)]];
    const tools = [["Rename", "edit", "rename"], ["Duplicate", "copy", "duplicate"], ["Delete", "trash", "delete"]];
    this.element.replaceChildren(head(name, about, ...tools.map(([label, picture, command]) => tool(label, picture, () => this.commands[command](name)))), this.#controls, this.#tabs, this.#body);
    this.open(NEEDS_A_LOOK.includes(this.live.views[name]?.state) ? "Output" : this.#tab);
  }

  async open(tab) {
    const name = this.#name;
    if (!name) return;
    this.#putAway();
    this.#tab = this.#body.ariaLabel = tab;
    for (const each of this.#tabs.children) Object.assign(each, { ariaSelected: String(each.textContent === tab), tabIndex: each.textContent === tab ? 0 : -1 });
    const pane = (this.#shown = (tab === "Settings" && this.#unsaved.get(name)) || { name, tab, stop: new AbortController() });
    if (tab === "Settings") this.#unsaved.delete(name);
    this.#showRun();
    const signal = AbortSignal.any([this.signal, pane.stop.signal]);
    pane.content ??= await PANES[tab]({ file: this.file, live: this.live, name, signal }).catch((error) => refusal(error.message));
    if (pane === this.#shown) this.#body.replaceChildren(pane.content);
  }

  focus() {
    (this.element.querySelector('[role="tab"][aria-selected="true"]') ?? this.element.querySelector("button"))?.focus();
  }

  #putAway() {
    const pane = this.#shown;
    if (pane?.content?.isChanged?.()) this.#unsaved.set(pane.name, pane);
    else pane?.stop.abort();
    this.#shown = null;
    this.#body.replaceChildren();
  }

  #showRun() {
    const view = this.live.views[this.#name];
    if (view && this.#tab === "Output") this.live.card(this.#name).view = { ...view, actions: [] };
    sync(this.#controls, [["actions", buttons, { actions: view?.actions ?? [] }]]);
  }
}
