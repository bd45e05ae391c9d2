// The first visit: pick an example, pick a provider, run.
import { api, path, post } from "../api.js";
import { h, icon, keep, refusal, sync } from "../kit.js";
import { LiveGraph } from "../live.js";
import { readGraphs } from "../park.js";
import { about, addProvider, changeProvider, changeSection, isSetUp, keyFields, newProviderFields, readProviders, readSection } from "../providers.js";
import { href } from "../router.js";
import { button, field, form, heading, select } from "../ui.js";

const STAGES = ["Example", "Model", "Run"];
const OTHER = "/other";

export default async function welcome({ signal }) {
  const body = h("div.stack", null);
  const stages = h("ol.stages", null, STAGES.map((label, index) => h("li", null, `${index + 1}. ${label}`)));
  const [{ examples }, providers, defaults] = await Promise.all([api("/examples"), readProviders(), readSection("defaults")]);

  function show(stage, ...content) {
    for (const [index, item] of [...stages.children].entries()) {
      item.className = index <= stage ? "reached" : "";
      item.ariaCurrent = index === stage ? "step" : null;
    }
    body.replaceChildren(...content);
    body.querySelector("button, select, textarea")?.focus();
  }

  function pickExample() {
    const choice = (example) =>
      h("button.item", { onclick: () => pickProvider(example) }, h("span.words", null, h("strong", null, example.title), h("span.hint", null, example.about)), icon("chevron"));
    show(0, h("div.list", null, examples.map(choice)));
  }

  function pickProvider(example) {
    const chatty = providers.filter((provider) => provider.supportmode.includes("chat"));
    const label = ({ id, ready, type }) => (type === "local" ? `${id}: on this PC, no key` : ready ? id : `${id}: needs a key`);
    const which = select("provider", [...chatty.map((provider) => [provider.id, label(provider)]), [OTHER, "Another server…"]]);
    const details = h("div.fields");
    which.value = defaults.default_provider ?? (chatty.find(isSetUp) ?? chatty.find(({ type }) => type === "local"))?.id ?? OTHER;
    (which.onchange = () => {
      const provider = chatty.find(({ id }) => id === which.value);
      details.replaceChildren(...(provider ? [h("p.hint", null, about(provider)), ...(provider.ready ? [] : [keyFields()])] : newProviderFields()));
    })();
    show(1, form([field("Provider", which, "It becomes the park's default. Settings can change it."), details], "Continue", async ({ provider: id, ...values }) => {
      if (id === OTHER || values.key) {
        ({ id } = await (id === OTHER ? addProvider(values) : changeProvider(id, values)));
        providers.splice(0, Infinity, ...(await readProviders()));
      }
      Object.assign(defaults, await changeSection("defaults", { default_provider: id }));
      const graph = await post(path`/examples/${example.id}`);
      await readGraphs();
      run(example, graph);
    }, button("Back", pickExample)));
  }

  function run(example, { id, trigger, input }) {
    const leaving = new AbortController(), cards = h("div.stack");
    const live = new LiveGraph(id, AbortSignal.any([signal, leaving.signal]));
    live.addEventListener("change", () => {
      const active = live.names.filter((name) => name !== trigger && !["idle", "queued", "skipped"].includes(live.views[name].state));
      for (const name of live.names) live.card(name).view = { ...live.views[name], conversation: [], compose: null, actions: live.views[name].actions.filter((action) => action === "stop") };
      const problem = live.error ?? (!active.length && live.bar.error);
      sync(cards, [...active.map((name) => [name, keep, live.card(name)]), problem && ["/error", refusal, problem]]);
    });
    const start = ({ text }) => live.act({ action: "send", node: trigger, text });
    const back = button("Back", () => pickProvider(example, leaving.abort()));
    show(2, form(field("Input", h("textarea", { name: "text", rows: 2 }, input)), "Run", start, back, h("a.button", { href: href`/graphs/${id}` }, "Open the graph")), cards);
  }

  pickExample();
  return h("div.page.welcome", null, heading("Welcome to AgentPark", { about: "A graph is a notebook whose cells are agents and tools. Three steps lead to a first answer." }), stages, body);
}
