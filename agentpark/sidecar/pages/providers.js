// Adding, changing and testing providers, for Settings and the first visit.
import { api, path, post, remove } from "./api.js";
import { cost, h, mark } from "./kit.js";
import { ask, button, chip, confirm, dialog, field, input, list, refreshing, row, section, select } from "./ui.js";

const TYPES = [["openai", "OpenAI, or any compatible server"], ["anthropic", "Anthropic"], ["gemini", "Gemini"], ["doubao", "Doubao"], ["zhipu", "Zhipu"]];
const KEY_NOTE = "It is stored in the park's .env, and never shown again.";
const keyField = (attributes, note = KEY_NOTE) => field("API key", input("key", { type: "password", ...attributes }), note);
const given = (values) => Object.fromEntries(Object.entries(values).map(([name, text]) => [name, text.trim() || null]));

export const readProviders = async () =>
  (await api("/providers")).providers.map((each) => ({ ...each, ready: each.status === "ready", error: each.status === "broken" ? each.problem : null }));

// These two need no key, so they count as ready in every park.
export const isSetUp = ({ id, ready }) => ready && !["local", "ollama"].includes(id);

export const readSection = async (id) => (await api(path`/settings/${id}`)).data;

// Reads the section again first, so that only `changes` change.
export async function changeSection(id, changes) {
  return (await post(path`/settings/${id}`, { content: JSON.stringify({ ...(await readSection(id)), ...changes }) })).data;
}

export const newProviderFields = () => [
  field("Name", input("id", { required: true, placeholder: "my-server" })),
  field("Type", select("type", TYPES)),
  field("Address", input("base_url", { placeholder: "http://127.0.0.1:8080/v1", inputmode: "url" }), "Leave it empty for the maker's own service."),
  field("Model", input("model", { required: true })),
  keyField({ placeholder: "If it needs one" }),
];

export function addProvider(values) {
  const { id, key, ...settings } = given(values);
  return post("/providers", { id: id ?? "", key, settings });
}

export const keyFields = () => keyField({ required: true });

export function changeProvider(id, values) {
  const { key, ...settings } = given(values);
  return post(path`/providers/${id}`, { key, settings });
}

export function about({ type, model, error }) {
  return error ?? (type === "local" ? "A small model on this PC. It needs no key, and is downloaded on first use." : model ?? type);
}

function showTest(id, { ok, checks, usage }) {
  const states = { passed: "done", failed: "failed", unknown: "unknown", skipped: "skipped" };
  const rows = Object.entries(checks).map(([name, { status, detail }]) => row(name, detail, mark(states[status])));
  const but = Object.values(checks).some(({ status }) => status === "failed") ? ", but not for everything" : "";
  const title = ok === false ? `${id} does not work` : ok ? `${id} works${but}` : `${id} was not called`;
  return dialog(title, () => h("div.stack", null, list(rows), cost(usage) && h("p.hint", null, `This test: ${cost(usage)}`)));
}

function providerRow(provider, isDefault, again) {
  const { id, ready, error, settings } = provider;
  async function edit() {
    const fields = [
      field("Model", input("model", { value: settings.model })),
      provider.type !== "local" && [
        field("Address", input("base_url", { value: settings.base_url }), "Leave it empty for the maker's own service."),
        keyField({ placeholder: ready ? "Unchanged" : null }),
      ],
    ];
    await ask(id, fields, "Save", (values) => changeProvider(id, values).then(again));
  }
  const discard = () => confirm(`Remove ${id}?`, "Its file in providers/ is deleted. Its key stays in .env.", "Remove", () => remove(path`/providers/${id}`).then(again));
  const test = async () => void showTest(id, await post(path`/providers/${id}/test`)).then(again);
  const hasPassed = provider.test?.ok;
  const chips = [isDefault && chip("default"), error && chip("broken", "failed"), hasPassed != null && (hasPassed ? chip("tested", "done") : chip("test failed", "failed"))];
  return row([id, ...chips], about(provider),
    ready && button("Test", test, { name: `Test ${id}` }),
    !error && button(ready ? "Edit" : "Add key", edit, { name: `${ready ? "Edit" : "Add key for"} ${id}` }),
    (isSetUp(provider) || error) && button(`Remove ${id}`, discard, { icon: "trash", bare: true }));
}

export const providerList = () =>
  refreshing(async (again) => {
    const [providers, defaults] = await Promise.all([readProviders(), readSection("defaults")]);
    const rank = (each) => (each.id === defaults.default_provider ? 0 : isSetUp(each) ? 1 : 2);
    providers.sort((a, b) => rank(a) - rank(b));
    const rows = (isListed) => providers.filter(({ ready, error }) => !!(ready || error) === isListed).map((each) => providerRow(each, each.id === defaults.default_provider, again));
    const add = () => ask("Add a provider", newProviderFields(), "Add", (values) => addProvider(values).then(again));
    return [
      h("div.bar-row", null, h("p.hint.titles", null, "A test makes up to ten small calls, which may cost money."), button("Add provider", add, { icon: "plus", kind: "primary" })),
      list(rows(true), "None is set up."),
      rows(false).length > 0 && section("Ready for a key", list(rows(false))),
    ];
  });
