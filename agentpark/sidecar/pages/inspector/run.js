// One run: its state and controls, then its timeline or its board, and the chosen step beside it.
import { api, path, post } from "../api.js";
import { origin } from "../graphs.js";
import { badge, count, duration, h, icon, keep, moment, notice, number, requestEntries, sync, updating } from "../kit.js";
import { href } from "../router.js";
import { button, complain, heading, toast } from "../ui.js";
import { board } from "./board.js";
import { compareWith, fork, resume } from "./dialogs.js";
import { facts, poll, price, remember, runLink, when } from "./shared.js";
import { failure, stepPane } from "./step.js";
import { timeline } from "./timeline.js";

const NARROW = matchMedia("(max-width: 1100px)");

// Fires "change" when the journal has moved on, and "select" when `selected` is another step's path.
class Inspected extends EventTarget {
  run = null;
  #pending = Promise.resolve();
  #followers = [];

  constructor(id, selected) {
    super();
    Object.assign(this, { id, selected });
  }

  get = (what, query) => api(`${path`/runs/${this.id}`}/${what}`, { query });
  send = (what, body) => post(`${path`/runs/${this.id}`}/${what}`, body);
  follow = (work) => this.#followers.push(work);

  // One at a time, and a version counts as seen only once all that shows it has been read.
  refresh() {
    return (this.#pending = this.#pending.catch(() => {}).then(async () => {
      const news = await this.get("overview", { seen: this.seen });
      this.run = { ...this.run, ...news };
      this.dispatchEvent(new Event("change"));
      if (news.id) await Promise.all(this.#followers.map((work) => work()));
      this.seen = news.version;
    }));
  }

  select(step) {
    this.selected = step;
    remember({ step });
    this.dispatchEvent(new Event("select"));
  }
}

function summary(run) {
  const { usage, states, created, ended, status } = run, steps = Object.values(states).reduce((a, b) => a + b, 0);
  return facts([
    ["State", run.paused ? h("span.badge", { "data-state": "waiting" }, icon("waiting"), "paused") : badge(status)],
    ["Started", h("span", { title: moment(created) }, when(created))],
    ended ? ["Took", duration(ended - created)] : ["For", run.elapsed],
    ["Steps", `${number(steps)}${states.failed ? `, ${number(states.failed)} failed` : ""}`],
    ["Tokens", usage.total_tokens && `${number(usage.input_tokens)} in · ${number(usage.output_tokens)} out`],
    ["Cost", price(usage) && h("span", { title: count(usage.calls, "call") }, price(usage))],
    ["Conversation", run.conversation !== "main" && run.conversation],
    [run.is_retry ? "Retry of" : "Fork of", run.base && h("span", null, h("a", { href: runLink(run.base) }, run.base), " · ",
      h("a", { href: href`/runs/${run.base}/compare/${run.id}` }, "compare"))],
  ]);
}

function controls(inspected) {
  const steer = (action) => () => inspected.send(action).then(() => inspected.refresh());
  const open = h("a.button.wide", { target: "_blank" }, icon("edit"), "Open in notebook");
  const query = new URLSearchParams({ file: `${inspected.run.graph}.py`, run: inspected.id });
  origin().then((base) => (open.href = `${base}/edit/?${query}`), () => (open.hidden = true));
  // One button, so that the keyboard's focus stays.
  const pause = button("", () => steer(inspected.run.paused ? "continue" : "pause")());
  const pausing = (value) => updating(pause, (paused) => pause.replaceChildren(icon(paused ? "run" : "waiting"), paused ? "Continue" : "Pause"), value);
  const others = {
    resume: button("Resume", () => resume(inspected), { icon: "onward", kind: "primary" }),
    stop: button("Stop", steer("stop"), { icon: "stop" }),
    fork: button("Fork", () => fork(inspected), { icon: "graph" }),
    compare: button("Compare", () => compareWith(inspected.run), { icon: "copy" }),
    open,
  };
  return ({ actions, paused }) => [
    (paused || actions.includes("pause")) && ["pause", pausing, paused],
    ...Object.entries(others).map(([name, element]) => (name === "compare" || actions.includes(name)) && [name, keep, element]),
  ];
}

export default async function runView({ params: { run: id }, query, signal }) {
  const inspected = new Inspected(id, query.get("step"));
  await inspected.refresh();
  const top = heading(inspected.run.graph, { back: ["#/runs", "runs"], about: `Run ${id}` });
  const about = h("div.stack.run-about"), place = h("div.run-steps"), offered = controls(inspected), pane = stepPane(inspected);
  const views = { Timeline: timeline(inspected), Board: board(inspected) };
  let view = query.get("view") === "board" ? "Board" : "Timeline";

  const switches = Object.keys(views).map((name) => button(name, () => showView(name), { kind: "tab" }));
  async function showView(name) {
    view = name;
    remember({ view: name === "Board" && "board" });
    for (const tab of switches) tab.ariaPressed = tab.textContent === name;
    await views[name].refresh();
    place.replaceChildren(views[view].element);
  }

  function render() {
    const { now, version, last_event, ...run } = inspected.run;
    const hadFocus = top.contains(document.activeElement);
    sync(top.lastChild, offered(run));
    if (hadFocus && !top.contains(document.activeElement)) top.firstChild.focus(); // its button has gone
    const inScript = run.kind !== "notebook" && ["failed", "cancelled", "interrupted"].includes(run.status) && !run.actions.includes("resume");
    sync(about, [
      ["summary", summary, { ...run, elapsed: !run.ended && duration(now - run.created, true) }],
      run.failure && ["failure", failure, { ...run.failure, trace: "" }],
      inScript && ["script", notice, "This run belongs to a script. Run the script again with the same id to resume it."],
      ...requestEntries(run),
    ]);
  }

  about.addEventListener("act", ({ detail: { request, reply, text, comment } }) =>
    post(path`/requests/${request}/answer`, { reply, text, comment }).then(() => (toast("Answered"), inspected.refresh())).catch(complain));
  const split = h("div.run-split", null, h("div.run-main", null, h("div.switches", { role: "group", "aria-label": "Views of this run" }, switches), place), pane.element);
  const page = h("div.page.run-page", null, top, about, split);

  // On a narrow screen the step takes the place of the rest.
  let opener, scrolled = 0;
  const showSelection = async () => {
    const wasOpen = page.classList.contains("has-step");
    if (inspected.selected && !wasOpen) [opener, scrolled] = [document.activeElement, page.parentElement?.scrollTop];
    await pane.refresh();
    page.classList.toggle("has-step", !!inspected.selected);
    if (NARROW.matches) page.parentElement?.scrollTo(0, inspected.selected ? 0 : scrolled);
    if (!inspected.selected) (place.querySelector("[role=treeitem][tabindex='0']") ?? opener)?.focus({ preventScroll: true });
    else if (NARROW.matches || !place.contains(document.activeElement)) pane.element.focus({ preventScroll: true });
  };
  page.onkeydown = (event) => event.key === "Escape" && inspected.selected && inspected.select(null);
  inspected.addEventListener("select", () => showSelection().catch(complain));
  inspected.addEventListener("change", render);
  inspected.follow(() => views[view].refresh());
  inspected.follow(pane.refresh);

  render();
  await Promise.all([showView(view), pane.refresh()]);
  page.classList.toggle("has-step", !!inspected.selected);
  poll(() => inspected.refresh(), signal);
  return page;
}
