// <agentpark-run-bar>: a whole graph and its run. Set `view`, feed `stream()`, and listen for "action".
import { Card } from "./card.js";
import { Panel, act, badge, buttons, moment, onPage, refusal, spending } from "./chrome.js";
import { diagram } from "./diagram.js";
import { count, fold, group, h, keep, sync, updating } from "./dom.js";
import { requestEntries } from "./request.js";

const title = (graph) => h("div.title", null, h("strong", null, graph));
const facts = ({ done, total, usage }) =>
  h("div.facts", null, total > 0 && h("span", null, `${done} of ${total} done`), spending(usage));
const header = group("header", ({ graph, state, ...rest }) => [["title", title, graph], ["facts", facts, rest], ["state", badge, state]]);

const option = ({ id, status, created }) =>
  h("option", { value: id }, id ? [created && moment(created), status, id.slice(0, 12)].filter(Boolean).join(" · ") : "Latest results");

function picker(value) {
  const select = h("select", { "aria-label": "Past runs" });
  select.onchange = () => act(select, { action: "pick", run: select.value || null });
  return updating(select, ({ runs, picked }) => {
    const unlisted = picked && !runs.some((run) => run.id === picked) ? [{ id: picked }] : [];
    sync(select, [{ id: "" }, ...runs, ...unlisted].map((run) => [run.id, option, run]));
    select.value = picked ?? "";
  }, value);
}

const controls = group("div.controls", ({ actions, stale, ...history }) => [
  actions.length > 0 && ["actions", buttons, {
    actions,
    labels: { run_stale: `Run ${stale} stale` },
    primary: ["continue", "run_stale", "run"].find((action) => actions.includes(action)),
  }],
  (history.runs.length > 0 || history.picked) && ["picker", picker, history],
]);

export class RunBar extends Panel {
  #cards = new Map();
  #diagram = diagram((name) => this.#reveal(name));
  #fold = fold(
    (names) => [`${count(names.length, "node")} without a visible cell`, h("span.brief", null, names.join(", "))],
    (names) => names.map((name) => [name, keep, this.#cards.get(name)]),
  );

  stream(name, event) {
    this.#cards.get(name)?.stream(event);
  }

  render(view) {
    const { graph, state, usage, readonly, picked } = view;
    const nodes = view.nodes ?? [], stale = view.stale ?? 0;
    const before = this.#cards;
    this.#cards = new Map((view.cards ?? []).map((card) => [card.name, before.get(card.name) ?? new Card()]));
    for (const card of view.cards ?? []) this.#cards.get(card.name).view = readonly ? { ...card, readonly } : card;
    const actions = (view.actions ?? []).filter((action) => action !== "run_stale" || stale > 0);
    const runs = view.runs ?? [];
    const done = nodes.filter((node) => node.state === "done").length;
    this.frame.classList.add("bar");
    this.frame.setAttribute("aria-label", `Run of ${graph ?? "this graph"}`);
    sync(this.frame, [
      ["header", header, { graph, state, usage, done, total: nodes.length }],
      nodes.length > 0 && ["diagram", this.#diagram, { nodes, edges: view.edges ?? [] }],
      view.error && ["error", refusal, view.error],
      ...requestEntries(view),
      view.refusal && ["refusal", refusal, view.refusal],
      !readonly && (actions.length > 0 || runs.length > 0) && ["controls", controls, { actions, stale, runs, picked, refused: view.refusal }],
      this.#cards.size > 0 && ["cards", this.#fold, [...this.#cards.keys()]],
    ]);
  }

  #reveal(name) {
    const own = this.#cards.get(name);
    if (own) {
      const details = this.frame.querySelector(":scope > details");
      details.open = true;
      details.ontoggle();
    }
    const card = own ?? [...onPage].find((panel) => panel instanceof Card && panel.view?.name === name);
    if (!card) return;
    card.scrollIntoView({ block: "center", behavior: matchMedia("(prefers-reduced-motion)").matches ? "auto" : "smooth" });
    card.frame.tabIndex = -1;
    card.frame.focus({ preventScroll: true });
    card.frame.animate({ boxShadow: ["0 0 0 3px #d97706", "0 0 0 3px transparent"] }, 1600);
  }
}
