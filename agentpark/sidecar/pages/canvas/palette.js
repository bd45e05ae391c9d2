// The searchable list of node types.
import { api } from "../api.js";
import { h } from "../kit.js";
import { dialog } from "../ui.js";

const GROUPS = {
  Models: ["Agent", "ImageGeneration", "VideoGeneration", "VideoChangePerson", "ModelGeneration", "ModelTextureGeneration"],
  Flow: ["Switch", "Approval", "Ask", "MultiInput", "Loop", "Map", "Subgraph", "Event"],
  Text: ["Echo", "Append", "Response", "InputOutputTest"],
  Actions: ["SaveFile", "ConsoleCommand", "ChannelSender", "CodingTask", "MergeBranch", "GuiAgent"],
};
const ORDER = ["Triggers", ...Object.keys(GROUPS), "More"];
const LISTED = ["Trigger", ...Object.values(GROUPS).flat()];
const EFFECTS = { paid: "costs money", external: "acts outside" };

const groupOf = ({ name, trigger }) => (trigger ? "Triggers" : (ORDER.find((group) => GROUPS[group]?.includes(name)) ?? "More"));
const rank = (kind) => 1000 * ORDER.indexOf(groupOf(kind)) + (LISTED.indexOf(kind.name) + 1 || 999);
const summary = (kind) => kind.description.split("\n")[0].replaceAll("`", "");

// Those whose name begins with the text come first, then those whose name holds it.
function matching(kinds, text) {
  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  const nearness = ({ name }) => (name.toLowerCase().startsWith(words.join("")) ? 0 : name.toLowerCase().includes(words[0]) ? 1 : 2);
  const holdsAll = (kind) => words.every((word) => `${kind.name} ${groupOf(kind)} ${kind.description}`.toLowerCase().includes(word));
  return kinds.filter(holdsAll).sort((a, b) => nearness(a) - nearness(b) || rank(a) - rank(b));
}

// Resolves with the type that was picked, if any. With `after`, only those that take an input are offered.
export async function pickType(after) {
  const kinds = (await api("/nodes")).nodes.filter((kind) => !after || (!kind.trigger && kind.inputs.max !== 0));
  return dialog(after ? `Add a node after ${after}` : "Add a node", (close) => {
    const options = h("div.options", { role: "listbox", id: "node-types", "aria-label": "Node types", tabindex: -1 });
    const search = h("input", { type: "search", role: "combobox", "aria-label": "Search node types", "aria-controls": "node-types", "aria-expanded": "true", placeholder: "Search by name, or by what it does", autofocus: true });
    let rows = [], at = 0;

    function mark(next) {
      rows[at]?.setAttribute("aria-selected", "false");
      rows[(at = next)]?.setAttribute("aria-selected", "true");
      search.setAttribute("aria-activedescendant", rows[at]?.id ?? "");
    }

    function show() {
      const found = matching(kinds, search.value), isGrouped = !search.value.trim();
      rows = found.map((kind, n) =>
        h("div.option", { role: "option", id: `node-type-${n}`, "aria-label": kind.name, onclick: () => close(kind), onpointermove: () => mark(n) },
          h("strong", null, kind.name), h("span.effect", null, EFFECTS[kind.effect]), h("span.hint", null, summary(kind))));
      const title = (n) => (isGrouped && groupOf(found[n]) !== (n && groupOf(found[n - 1])) ? h("div.label", { role: "presentation" }, groupOf(found[n])) : "");
      options.replaceChildren(...rows.flatMap((row, n) => [title(n), row]), rows.length ? "" : h("p.hint", null, "No node type has those words."));
      options.scrollTop = 0;
      mark(0);
    }

    search.oninput = show;
    search.onkeydown = (event) => {
      const step = { ArrowDown: 1, ArrowUp: -1, Enter: 0 }[event.key];
      if (step === undefined || !rows.length) return;
      event.preventDefault();
      if (!step) return rows[at].click();
      mark((at + step + rows.length) % rows.length);
      rows[at].scrollIntoView({ block: "nearest" });
    };
    show();
    return h("div.palette", null, search, options);
  });
}
