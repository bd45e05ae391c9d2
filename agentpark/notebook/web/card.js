// <agentpark-card>: one node. Set `view`, feed `stream()`, and listen for "action".
import { Panel, badge, buttons, cost, notice, refusal, spending, time } from "./chrome.js";
import { composer } from "./composer.js";
import { fold, following, group, h, icon, keep, number, sync, updating } from "./dom.js";
import { flowing, message, partEntries, plain, prose, stepsFold } from "./parts.js";
import { requestEntries } from "./request.js";
import { Streams } from "./streams.js";

const STREAMING = ["running", "waiting", "failed", "cancelled", "unknown"];
const EFFECTS = { paid: "Costs money", external: "Changes things outside the run" };
const TURNS = 50;

const title = ({ name, type, effect }) =>
  h("div.title", null, h("strong", null, name), h("span.type", { title: EFFECTS[effect] }, type));

const facts = (view) =>
  h("div.facts", null,
    view.pinned && h("span.pinned", null, icon("pin"), "pinned"),
    view.reused && h("span", { title: "An earlier result; nothing was spent again" }, "reused"),
    time(view),
    spending(view.usage));

const header = group("header", ({ name, type, effect, state, ...rest }) => [
  ["title", title, { name, type, effect }],
  ["facts", facts, { state, ...rest }],
  ["state", badge, state],
]);

function staleNote({ reason, changes, last_usage: usage }) {
  const last = cost(usage);
  const sentences = [reason || "Out of date", changes && `Running it ${changes}`, last && `Last ${usage.cost == null ? last : `cost ${last}`}`];
  const text = sentences.filter(Boolean).map((part) => part[0].toUpperCase() + part.slice(1).replace(/\.?$/, ".")).join(" ");
  return h("p.note.warn", null, icon("stale"), h("span", null, text));
}

const progress = ({ done, total }) =>
  h("div.progress", null,
    total != null && h("progress", { max: total || 1, value: total ? done : 1, "aria-label": "Progress" }),
    total == null ? `${number(done)} done` : `${number(done)} of ${number(total)}`);

const cause = (text) => h("p.cause", { role: "alert" }, text);
const place = (text) => h("p.place", null, text);
const trace = fold(() => "Traceback", (text) => [[0, plain, text]]);
const failure = group("div.error", (error) => {
  const line = [error.file, error.line && `line ${error.line}`, error.step && `step ${error.step}`].filter(Boolean);
  return [["cause", cause, error.message], line.length > 0 && ["place", place, line.join(", ")], error.trace && ["trace", trace, error.trace]];
});

const ports = (names) => h("div.ports", null, "Fired", names.map((name) => h("code", null, name)));

const branch = ({ id, branch, status }) => h("div.ports", null, `Task ${id}, ${status}`, h("code", null, branch));

const toolTurn = fold(() => "Tool result", (parts) => [[0, message, parts]]);
function turn(value) {
  const element = h("div.turn", { role: "article" });
  return updating(element, ({ role, parts }) => {
    element.dataset.role = role;
    element.setAttribute("aria-label", role);
    sync(element, [[0, role === "tool" ? toolTurn : message, parts ?? []]]);
  }, value);
}

const textOf = (parts) => (parts ?? []).map((part) => (part.type === "text" ? part.text : "")).join("");

export class Card extends Panel {
  #streams = new Streams();
  #output = h("div.output.scroll", { role: "region", "aria-label": "Output" });
  #run;
  #turns = TURNS;
  #lastTurn;
  #earlier;

  // A long reply keeps the DOM that streamed it, and so the reader's place.
  #prose = (text) => {
    const flow = this.#streams.flowOf(text);
    if (!flow || this.view.state !== "done") return prose(text);
    flow.live = false;
    return flowing(flow, text);
  };

  describe(detail) {
    return { ...detail, node: this.view.name };
  }

  stream(event) {
    const first = !this.#streams.size;
    this.#streams.apply(event, this.view);
    if (first && STREAMING.includes(this.view?.state)) this.render(this.view);
  }

  connectedCallback() {
    super.connectedCallback();
    if (this.view?.conversation?.length) this.#showLastTurn();
  }

  render(view) {
    const { name, type, effect, state, started, ended, usage, pinned, reused, compose, readonly } = view;
    if (this.#run !== undefined && (view.run ?? null) !== this.#run) this.#streams.clear();
    this.#run = view.run ?? null;
    if (state !== "done") this.#streams.seed(view);
    const hasOutput = this.#renderOutput(view);
    if (state === "done") this.#streams.clear();
    const actions = readonly ? [] : (view.actions ?? []);
    const primary = { stale: "run", failed: "retry" }[state];
    const more = view.more_steps ?? 0;
    const box = { compose, placeholder: view.placeholder, draft: view.draft, refusal: view.refusal, turn: `${view.run} ${this.#lastTurn}` };
    this.frame.setAttribute("aria-label", `${name} (${type})`);
    sync(this.frame, [
      ["header", header, { name, type, effect, state, started, ended, usage, pinned, reused }],
      view.stale && ["stale", staleNote, view.stale],
      ...(view.notices ?? []).map((text) => [`notice ${text}`, notice, text]),
      view.progress && ["progress", progress, view.progress],
      (view.steps?.length > 0 || more > 0) && ["steps", stepsFold, { steps: view.steps ?? [], more }],
      hasOutput && ["output", keep, this.#output],
      view.error && ["error", failure, view.error],
      view.ports?.length > 0 && ["ports", ports, view.ports],
      view.task && ["task", branch, view.task],
      ...requestEntries(view),
      compose && !readonly && [`compose ${compose}`, composer, box],
      view.refusal && ["refusal", refusal, view.refusal],
      actions.length > 0 && ["actions", buttons, { actions, primary }],
    ]);
  }

  #renderOutput(view) {
    const turns = view.conversation ?? [];
    const last = turns.at(-1);
    const streaming = this.#streams.size > 0 && STREAMING.includes(view.state);
    let parts = view.parts ?? [];
    // The conversation may already end with this result.
    if (last?.role === "assistant" && textOf(last.parts) === textOf(parts)) {
      const said = new Set(last.parts?.map((part) => part.type));
      parts = parts.filter((part) => !said.has(part.type));
    }
    const entries = [
      turns.length > this.#turns && ["earlier", keep, this.#earlierButton()],
      ...turns.map((item, i) => [`turn ${item.id ?? i}`, turn, item]).slice(-this.#turns),
      ...partEntries(parts, this.#prose),
      streaming && ["streams", keep, this.#streams.element],
    ];
    const isNew = last && (last.id ?? turns.length) !== this.#lastTurn;
    const change = () => sync(this.#output, entries);
    if (isNew && this.#lastTurn !== undefined && last.role !== "user") following(this.#output, change);
    else change();
    if (isNew && (this.#lastTurn === undefined || last.role === "user")) this.#showLastTurn();
    this.#lastTurn = last && (last.id ?? turns.length);
    return entries.some(Boolean);
  }

  #showLastTurn() {
    requestAnimationFrame(() => (this.#output.scrollTop = this.#output.scrollHeight));
  }

  #earlierButton() {
    const onclick = () => {
      this.#turns += TURNS;
      this.render(this.view);
    };
    return (this.#earlier ??= h("button.more", { type: "button", onclick }, "Show earlier messages"));
  }
}
