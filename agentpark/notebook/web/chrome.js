// What the card and the run bar share: their base class, state, time, cost and buttons.
import sheet from "./style.css" with { type: "css" };
import { count, group, h, icon, number, updating } from "./dom.js";

export const onPage = new Set();
let ticker = null;

function tick() {
  for (const panel of onPage) {
    for (const time of panel.shadowRoot.querySelectorAll("[data-since]")) {
      time.textContent = duration(Date.now() / 1000 - time.dataset.since, true);
    }
  }
}

export class Panel extends HTMLElement {
  #view = null;

  constructor() {
    super();
    this.frame = h("section.panel");
    this.attachShadow({ mode: "open" }).append(this.frame);
    this.shadowRoot.adoptedStyleSheets = [sheet];
    // The host page's shortcuts cannot see that the target is a field in here.
    this.frame.onkeydown = (event) => event.target.matches("textarea, input, select") && event.stopPropagation();
    this.frame.addEventListener("act", ({ detail }) => {
      this.dispatchEvent(new CustomEvent("action", { detail: this.describe(detail), bubbles: true, composed: true }));
    });
  }

  connectedCallback() {
    if (Object.hasOwn(this, "view")) {
      const early = this.view; // set before the element was defined
      delete this.view;
      this.view = early;
    }
    onPage.add(this);
    ticker ??= setInterval(tick, 500);
  }

  disconnectedCallback() {
    onPage.delete(this);
    if (onPage.size) return;
    clearInterval(ticker);
    ticker = null;
  }

  get view() {
    return this.#view;
  }

  set view(view) {
    this.#view = view;
    if (!view) return;
    this.frame.dataset.state = view.state;
    this.render(view);
  }

  describe(detail) {
    return detail;
  }
}

export const act = (element, detail) => element.dispatchEvent(new CustomEvent("act", { detail, bubbles: true }));

export function duration(seconds, whole = false) {
  const total = Math.max(0, Math.floor(seconds));
  if (total >= 3600) return `${Math.floor(total / 3600)} h ${Math.floor(total / 60) % 60} min`;
  if (total >= 60) return `${Math.floor(total / 60)} min ${total % 60} s`;
  if (whole) return `${total} s`;
  return total ? `${seconds.toFixed(1)} s` : `${Math.max(0, Math.round(seconds * 1000))} ms`;
}

export const moment = (seconds) =>
  new Date(seconds * 1000).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });

export function time({ state, started, ended }) {
  if (!started) return null;
  if (state === "running") return h("span.time", { "data-since": started }, duration(Date.now() / 1000 - started, true));
  return ended ? h("span.time", null, duration(ended - started)) : null;
}

export function cost(usage) {
  if (!usage || !(usage.calls || usage.cost || usage.input_tokens || usage.output_tokens)) return "";
  if (usage.cost == null) return "cost unknown";
  if (usage.cost > 0 && usage.cost < 0.0001) return "<$0.0001";
  return `$${usage.cost.toFixed(usage.cost && usage.cost < 0.1 ? 4 : 2)}`;
}

export function spending(usage) {
  const { calls = 0, input_tokens: input = 0, output_tokens: output = 0 } = usage ?? {};
  return [
    input + output > 0 && `${number(input)} in · ${number(output)} out`,
    cost(usage),
  ].map((text) => text && h("span", { title: `${count(calls, "call")}, ${count(input + output, "token")}` }, text));
}

export const mark = (state) => h("span.mark", { "data-state": state, role: "img", "aria-label": state }, icon(state));

export function badge(state) {
  const element = h("span.badge", { role: "status" });
  const update = (next) => {
    element.dataset.state = next;
    element.replaceChildren(icon(next), next);
  };
  return updating(element, update, state);
}

export const notice = (text) => h("p.note", null, icon("info"), h("span", null, text));
export const refusal = (text) => h("p.note.bad", { role: "alert" }, icon("interrupted"), h("span", null, text));

const ACTIONS = {
  run: ["run", "Run"],
  stop: ["stop", "Stop"],
  retry: ["stale", "Retry"],
  run_from_here: ["onward", "Run from here"],
  pin: ["pin", "Pin"],
  unpin: ["pin", "Unpin"],
  run_stale: ["stale", "Run stale"],
  merge: ["check", "Merge"],
  discard: ["close", "Discard"],
  pause: ["waiting", "Pause"],
  continue: ["onward", "Continue"],
};
// Run turns into Stop, and Pin into Unpin, on one button, so that the keyboard's focus stays.
const SHARED = { stop: "run", unpin: "pin" };

function button(value) {
  const element = h("button", { type: "button" });
  // A double click must not stop what its first half started.
  element.onclick = (event) => event.detail < 2 && act(element, { action: element.dataset.action });
  const update = ({ action, label, primary }) => {
    const [picture, text] = ACTIONS[action] ?? ["run", action];
    element.dataset.action = action;
    element.className = primary ? "primary" : "";
    element.replaceChildren(icon(picture), label ?? text);
  };
  return updating(element, update, value);
}

export const buttons = group("div.actions", ({ actions, primary, labels = {} }) =>
  actions.map((action) => [
    actions.includes(SHARED[action]) ? action : (SHARED[action] ?? action),
    button,
    { action, label: labels[action], primary: action === primary },
  ]),
);
