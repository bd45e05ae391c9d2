// Packing something of this park, and saving an agent under a name.
import { api, path, post, url } from "../api.js";
import { h, icon, notice } from "../kit.js";
import { readGraphs } from "../park.js";
import { ask, dialog, field, input, select, toast } from "../ui.js";

export async function makePack() {
  const { items } = await api("/packable");
  let query, made;
  const fields = [
    field("What to pack", select("item", items.map((item) => [item, item.replace(":", ": ")]), { required: true })),
    field("Version", input("version", { placeholder: "0.1.0" })),
    field("Description", input("description"), "Taken from the thing itself if you leave it empty."),
  ];
  if (!(await ask("Make a pack", fields, "Pack", async (values) => (made = await api("/packable/contents", { query: (query = values) }))))) return;
  await dialog(made.file, () =>
    h("div.stack.pack", null,
      h("p.hint", null, "It holds these files, and no key or memory."),
      h("div.pack-files", null, Object.keys(made.files).map((name) => h("p", null, h("code", null, name)))),
      made.notes.map((note) => notice(note)),
      h("div.actions", null, h("a.button.primary", { href: url("/api/packable/archive", { query }), download: made.file }, icon("save"), "Download"))));
}

export async function saveAgent() {
  const agentsIn = async ({ id }) => {
    const { outline } = await api(path`/graphs/${id}`).catch(() => ({}));
    return (outline?.nodes ?? []).filter(({ type }) => type === "Agent").map(({ name }) => [JSON.stringify([id, name]), `${id}: ${name}`]);
  };
  const agents = (await Promise.all((await readGraphs()).map(agentsIn))).flat();
  if (!agents.length) throw new Error("No graph has an Agent yet. Add one first.");
  const fields = [
    field("Agent", select("agent", agents)),
    field("Name", input("name", { required: true, placeholder: "Reviewer" }), "It becomes a node type that every graph can use."),
  ];
  await ask("Save an agent", fields, "Save", async ({ agent, name }) => {
    const [graph, node] = JSON.parse(agent);
    await post("/saved-agents", { graph, node, name });
    toast(`Saved. Use it with: from agentpark.nodes import ${name}`);
  });
}
