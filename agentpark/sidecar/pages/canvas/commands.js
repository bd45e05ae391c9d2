// The canvas's edits, as the person asks for them. Each is one step of undo.
import { h } from "../kit.js";
import { ask, confirm, field, input, toast } from "../ui.js";
import { pickType } from "./palette.js";

// What a new node begins with, where a blank would leave nothing to run or to connect.
const STARTERS = { Trigger: { inputs: ["Hello"] }, Switch: { settings: { cases: { yes: "yes", no: "no" } } } };
const listed = (names) => new Intl.ListFormat("en").format(names);

// `select(id)` is called with a node that an edit has made or renamed.
export function commands(file, select) {
  async function editAndSelect(edit) {
    const before = new Set(file.nodes.map((node) => node.name));
    await file.edit(edit);
    const made = file.nodes.find((node) => !before.has(node.name));
    if (made) select(made.name);
  }

  const isGate = ({ source, port }) => {
    const type = file.box(source)?.type;
    return type === "Approval" || port === "failed" || (type === "Switch" && !!port);
  };

  function requireNodes(...ids) {
    if (ids.some((id) => file.box(id)?.kind !== "node")) throw new Error("A Python cell and its wires are code. Change them in the editor.");
  }

  // Says so if the edit takes away what held a node back.
  async function rewire(edit) {
    requireNodes(edit.source, edit.target);
    const gates = () => file.outline.edges.filter((edge) => edge.target === edit.target && isGate(edge)).map((edge) => edge.source);
    const before = gates();
    await file.edit(edit);
    const lost = before.filter((gate) => !gates().includes(gate));
    if (lost.length) toast(`${edit.target} no longer waits for the decision of ${listed(lost)}.`);
  }

  return {
    async add(from) {
      const kind = await pickType(from && `${from.source}${from.port && ` (${from.port})`}`);
      if (kind) await editAndSelect({ op: "add", type: kind.name, ...STARTERS[kind.name], ...from });
    },

    connect(wire) {
      const { source, port, target, slot } = wire;
      const isThere = (edge) => edge.source === source && edge.port === port && edge.target === target && !edge.via && (slot == null ? typeof edge.slot === "number" : edge.slot === slot);
      if (file.outline?.edges.some(isThere)) throw new Error(`${source} is connected to ${target} that way already.`);
      if (slot == null && file.box(target)?.kind === "node" && !file.box(target).takes_input) throw new Error(`${target} starts runs, so it takes no input.`);
      return rewire({ op: "connect", ...wire });
    },

    disconnect: ({ source, port, target, slot }) => rewire({ op: "disconnect", source, port, target, slot }),

    duplicate(node) {
      requireNodes(node);
      return editAndSelect({ op: "duplicate", node });
    },

    async rename(node) {
      requireNodes(node);
      const box = input("name", { value: node, required: true });
      const asked = ask(`Rename ${node}`, field("Name", box, "Code that reads it follows. Its memory and last result stay under the old name."), "Rename",
        ({ name }) => file.edit({ op: "rename", node, name: name.trim() }));
      box.select();
      if (await asked) select(box.value.trim());
    },

    async delete(node) {
      requireNodes(node);
      const held = [...new Set(file.outline.edges.filter((edge) => edge.source === node && isGate(edge)).map((edge) => edge.target))];
      const remove = () => file.edit({ op: "delete", node, ungate: held.length > 0 }).then(() => toast(`Deleted ${node}. Undo brings it back.`));
      if (!held.length) return remove();
      const warning = [h("strong", null, node), ` decides whether to run ${listed(held)}. Without it, every run does so unasked.`];
      return confirm(`Delete ${node}?`, warning, "Delete anyway", remove);
    },
  };
}
