// A node's settings and connections, as edits of its notebook.
import { api, path, post } from "./api.js";
import { h } from "./kit.js";
import { href } from "./router.js";
import { schemaForm } from "./schema-form.js";
import { ask, button, field, input, list, refreshing, row, section, select, toast } from "./ui.js";

// A graph's file as the page last read it: { id, version, outline, diagram, error }. It fires "change".
export class GraphFile extends EventTarget {
  static async read(id) {
    return Object.assign(new GraphFile(), await api(path`/graphs/${id}`));
  }

  get nodes() {
    return this.outline?.nodes ?? [];
  }

  node(name) {
    const node = this.nodes.find((each) => each.name === name);
    if (!node) throw new Error(this.error ?? `${this.id} has no node named ${name}. It may have been renamed or deleted.`);
    return node;
  }

  box(name) {
    return this.diagram?.boxes.find((box) => box.id === name);
  }

  async reload() {
    this.#take(await api(path`/graphs/${this.id}`));
  }

  // One step, made whole or not at all. After a conflict the file is read again, so that a second try can succeed.
  async edit(...edits) {
    try {
      this.#take(await post(path`/graphs/${this.id}/edits`, { edits, version: this.version }));
    } catch (error) {
      if (error.status !== 409) throw error;
      await this.reload();
      throw new Error(`${this.id} was changed elsewhere, so nothing was saved. Your input is kept: try again to apply it to the new version.`);
    }
  }

  #take(file) {
    const isNew = file.version !== this.version;
    Object.assign(this, file);
    if (isNew) this.dispatchEvent(new Event("change"));
  }
}

const INPUT = /^input (\d+)$/;

// Inputs that are plain values, such as a trigger's text, are edited like settings.
function described(node, schema) {
  const texts = [...node.inputs.entries()].filter(([, given]) => typeof given.value === "string");
  const label = (index) => (node.inputs.length > 1 ? `Input ${index + 1}` : "Input");
  const inputs = Object.fromEntries(texts.map(([index]) => [`input ${index}`, { type: "string", label: label(index) }]));
  const values = Object.fromEntries(texts.map(([index, { value }]) => [`input ${index}`, value]));
  return {
    schema: { ...schema, properties: { ...inputs, ...schema.properties } },
    values: { ...values, ...node.settings },
    expressions: node.expressions,
  };
}

function editOf(node, key, value) {
  if (INPUT.test(key)) return { op: "input", node, index: Number(key.match(INPUT)[1]), value: value ?? "" };
  return value === undefined ? { op: "clear", node, key } : { op: "set", node, key, value };
}

export async function nodeSettings(file, name, signal) {
  const node = file.node(name);
  // A type that the notebook defines itself has no template.
  const template = await api(path`/nodes/${node.type_id ?? node.type}/template`).catch((error) => {
    if (error.status !== 404) throw error;
  });
  const schema = template?.settings ?? { properties: Object.fromEntries(Object.keys(node.settings).map((key) => [key, {}])) };
  const choices = schema.properties.provider ? { provider: (await api("/providers")).providers.map(({ id }) => id) } : {};
  let base = node; // what the person's input was typed over
  const element = schemaForm({ ...described(node, schema), choices }, async (changes) => {
    const was = described(base, schema).values, now = described((base = file.node(name)), schema).values;
    const clash = Object.keys(changes).find((key) => JSON.stringify(was[key]) !== JSON.stringify(now[key]));
    if (clash) throw new Error(`${clash} was changed elsewhere to ${JSON.stringify(now[clash] ?? null)}. Your input is kept: save again to replace that.`);
    const edits = Object.entries(changes).map(([key, value]) => editOf(name, key, value));
    try {
      if (edits.length) await file.edit(...edits);
    } finally {
      base = file.node(name);
    }
    toast(edits.length ? "Saved" : "Nothing has changed");
  });
  file.addEventListener("change", () => {
    if (!file.nodes.some((each) => each.name === name)) return;
    if (!element.isChanged()) base = file.node(name);
    element.update(described(file.node(name), schema));
  }, { signal });
  return element;
}

const outlet = ({ source, port }) => (port ? `${source} (${port})` : source);
const outletsOf = (file, source) => ["", ...(file.box(source)?.ports ?? [])].map((port) => ({ source, port }));
const slotName = (slot) => (typeof slot === "number" ? `Input ${slot + 1}` : slot === "after" ? "Order only" : `Setting ${slot}`);

function connect(file, outlets, targets) {
  const fields = [
    field("From", select("from", outlets.map((each, index) => [index, outlet(each)]))),
    field("To", select("target", targets)),
    field("As", select("slot", [["", "An input"], ["after", "Order only: run after it"]])),
  ];
  return ask("Connect", fields, "Connect", ({ from, target, slot }) => file.edit({ op: "connect", ...outlets[from], target, slot: slot || null }));
}

export async function nodeConnections(file, name, signal) {
  const element = await refreshing(() => {
    const edges = file.outline?.edges ?? [];
    const others = file.nodes.map((node) => node.name).filter((other) => other !== name);
    const edgeRow = (other, title, about, { source, port, target, slot, via }) =>
      row(h("a", { href: href`/graphs/${file.id}/nodes/${other}/connections` }, title), via ? `Through the code for ${via}. Change it in the editor.` : about,
        !via && button("Disconnect", () => file.edit({ op: "disconnect", source, port, target, slot }), { name: `Disconnect ${other}` }));
    const adder = (label, outlets, targets) => others.length > 0 && h("div.actions", null, button(label, () => connect(file, outlets, targets), { icon: "plus" }));
    return [
      section("Takes from",
        list(edges.filter((edge) => edge.target === name).map((edge) => edgeRow(edge.source, outlet(edge), slotName(edge.slot), edge)), "No node feeds it."),
        adder("Connect from…", others.flatMap((other) => outletsOf(file, other)), [name])),
      section("Sends to",
        list(edges.filter((edge) => edge.source === name).map((edge) => edgeRow(edge.target, edge.target, edge.port && `When ${edge.port}`, edge)), "It feeds no node."),
        adder("Connect to…", outletsOf(file, name), others)),
    ];
  });
  file.addEventListener("change", element.again, { signal });
  return element;
}

// Resolves with the new node's name, if one was added.
export async function addNode(file) {
  const { nodes: kinds } = await api("/nodes");
  const before = file.nodes.map((node) => node.name);
  const type = select("type", kinds.map(({ id, name }) => [id, name]));
  const source = select("source", [["", "Nothing"], ...before]);
  const fields = [field("Type", type, " "), field("Name", input("name", { placeholder: "Chosen for you" })), field("Takes its input from", source)];
  type.value = "agent_node";
  (type.onchange = () => {
    const kind = kinds.find(({ id }) => id === type.value);
    fields[0].lastChild.textContent = kind.description.split("\n")[0];
    fields[2].hidden = source.disabled = !!kind.trigger;
  })();
  const add = ({ type, name, source }) => {
    const stem = type.replace(/_node$/, "");
    name = name.trim() || [stem, ...before.map((_, n) => `${stem}_${n + 2}`)].find((each) => !before.includes(each));
    return file.edit({ op: "add", type, name }, ...(source ? [{ op: "connect", source, target: name }] : []));
  };
  return (await ask("Add a node", fields, "Add", add)) && file.nodes.find((node) => !before.includes(node.name))?.name;
}
