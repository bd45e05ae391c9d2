// Settings, one section at a time.
import { api, path, pc, post, remove } from "../api.js";
import { cost, h, moment, number } from "../kit.js";
import { changeSection, providerList, readSection } from "../providers.js";
import { href, show } from "../router.js";
import { schemaForm } from "../schema-form.js";
import { THEMES, setTheme, theme } from "../theme.js";
import { ask, button, chip, complain, confirm, copy, dialog, empty, field, heading, list, refreshing, row, section, select, tabs, toast } from "../ui.js";

const DEFAULTS = {
  properties: {
    default_provider: { type: "string", description: "For agents that name none. If it is not set, the first that is set up." },
    allowed_hosts: { type: "array", items: { type: "string" }, description: "Other names that this server answers to, after a restart." },
  },
};
const RESTART_SECONDS = 120;

async function sectionForm(id, schema, note) {
  const [values, { providers }] = await Promise.all([readSection(id), api("/providers")]);
  const ids = providers.map((provider) => provider.id);
  const fields = schemaForm({ schema, values, choices: { provider: ids, default_provider: ids } }, async (changes) => {
    await changeSection(id, changes);
    toast("Saved");
  });
  async function asJson() {
    const text = h("textarea.code", { name: "content", spellcheck: "false" }, (await api(path`/settings/${id}`)).content);
    await ask("All of this section", field("JSON", text), "Save", (body) => post(path`/settings/${id}`, body).then(show));
  }
  fields.querySelector(".submit .actions").append(button("Edit as JSON", asJson));
  return [h("p.hint", null, note), fields];
}

const devices = () =>
  refreshing(async (again) => {
    async function pair() {
      const { url, qr, seconds } = await post("/devices/pair");
      const isLoopback = ["127.0.0.1", "localhost", "[::1]"].includes(new URL(url).hostname);
      await dialog("Pair a device", () => h("div.stack", null,
        h("img.qr", { src: qr, alt: "QR code of the pairing link" }),
        h("p", null, `Scan this with the phone's camera. It logs one device in, within ${seconds / 60} minutes.`),
        isLoopback && h("p.note.warn", null, "Only this PC can reach AgentPark now. For a phone, start it with: agentpark serve --phone"),
        h("div.actions", null, button("Copy link", () => copy(url), { icon: "copy" }))));
      await again();
    }
    const revoke = ({ id, name }) => confirm(`Revoke ${name}?`, "It is logged out at once.", "Revoke", () => remove(path`/devices/${id}`).then(again));
    const rows = (await api("/devices")).devices.map((device) =>
      row(device.name, `Paired ${moment(device.created)}`, device.current ? chip("this device", "done") : button("Revoke", () => revoke(device), { name: `Revoke ${device.name}` })));
    return [
      h("div.bar-row", null, h("p.hint.titles", null, "Browsers that are logged in as you."), button("Pair a device", pair, { icon: "plus", kind: "primary" })),
      list(rows, "No device is paired."),
    ];
  });

async function capabilities() {
  const all = (await api("/capabilities")).capabilities;
  function capabilityRow({ kind, name, description, diagnostics, status }) {
    const on = h("input", { type: "checkbox", checked: status !== "disabled", "aria-label": `Enable ${name}` });
    on.onchange = () => post("/capabilities", { kind, name, enabled: on.checked }).catch((error) => complain(error, (on.checked = !on.checked)));
    return row(name, diagnostics[0] ?? description.split("\n")[0], status === "broken" && chip("broken", "failed"), h("label.check", null, on, "On"));
  }
  return Object.entries({ tool: "Tools", mcp: "MCP servers", skill: "Skills", plugin: "Plugins" }).map(([kind, title]) =>
    section(title, list(all.filter((each) => each.kind === kind).map(capabilityRow), "None in this park.")));
}

async function usage() {
  const by = select("by", ["day", "graph", "provider", "model"], { onchange: () => table.again().catch(complain) });
  const table = await refreshing(async () => {
    const key = by.value, { usage } = await api("/usage", { query: { by: key, days: 30 } });
    const cells = (total) => [total[key] || "none", ...[total.calls, total.input_tokens, total.output_tokens].map(number), cost(total)];
    const line = (tag, texts) => h("tr", null, texts.map((text) => h(tag, null, text)));
    if (!usage.length) return empty("Nothing was spent in the last 30 days.");
    return h("div.list.table.figures", { tabindex: 0 }, h("table", null, line("th", [key[0].toUpperCase() + key.slice(1), "Calls", "Tokens in", "Tokens out", "Cost"]), usage.map((total) => line("td", cells(total)))));
  });
  return [h("div.form", null, field("The last 30 days, by", by)), table];
}

async function restart() {
  const boot = () => fetch(pc ? `/pcs/${encodeURIComponent(pc)}/health` : "/health").then((response) => response.json()).then((health) => health.boot, () => null);
  const before = await boot();
  await post("/system/restart");
  for (const end = Date.now() + RESTART_SECONDS * 1000; Date.now() < end; ) {
    await new Promise((resolve) => setTimeout(resolve, 300));
    if (((await boot()) ?? before) !== before) return toast("Restarted");
  }
  throw new Error("It has not come back yet. Look at its terminal on the PC.");
}

async function system() {
  const { version, park } = await api("/system");
  const themes = select("theme", THEMES.map((name) => [name, name[0].toUpperCase() + name.slice(1)]), { "aria-label": "Theme", onchange: () => setTheme(themes.value) });
  themes.value = theme();
  return list([
    row(`AgentPark ${version}`, park, h("a.button", { href: "/docs", target: "_blank" }, "HTTP API")),
    row("Theme", "For this browser.", themes),
    row("Restart", "Runs and started graphs go on afterwards.",
      button("Restart", () => confirm("Restart AgentPark?", "Running steps may finish first. This page reconnects by itself.", "Restart", restart), { icon: "stale" })),
    row("Log out", "This device will need the token or a new pairing code.", button("Log out", () => post("/logout", {}, { local: true }).then(() => location.assign("/login")))),
  ]);
}

const SECTIONS = {
  providers: ["Providers", providerList],
  defaults: ["Defaults", () => sectionForm("defaults", DEFAULTS, "Saved in agentpark.toml.")],
  companion: ["Companion", async () => sectionForm("companion", (await api("/nodes/agent_node/template")).settings, "The agent behind agentpark chat, which finds, runs and writes graphs.")],
  capabilities: ["Capabilities", capabilities],
  channels: ["Channels", async () => (await import("../channels.js")).channelList()],
  usage: ["Usage", usage],
  devices: ["Devices", devices],
  system: ["System", system],
};

export default async function settings({ params }) {
  const chosen = params.section in SECTIONS ? params.section : "providers";
  const links = Object.entries(SECTIONS).map(([id, [label]]) => ({ href: href`/settings/${id}`, label, current: id === chosen }));
  return h("div.page.settings", null, heading("Settings"), tabs("Sections", links), await SECTIONS[chosen][1]());
}
