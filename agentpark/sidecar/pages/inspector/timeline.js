// A run's steps as a tree of bars on one time axis. Only the opened steps are read, a page at a time.
import { duration, h, icon, keep, mark, number, sync, updating } from "../kit.js";
import { button, complain, empty, select } from "../ui.js";
import { joined, price, took, tries, typeName } from "./shared.js";

const PAGE = 100;
const MOST_AT_ONCE = 1000;
const KINDS = { done: "ran", running: "running", failed: "failed try", backoff: "pause before retry", waiting: "waited", interrupted: "cut off", cancelled: "stopped" };
const LEGEND = ["done", "failed", "backoff", "waiting"];
const TICKS = [...[0.001, 0.01, 0.1, 1].flatMap((unit) => [unit, 2 * unit, 5 * unit]), 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200];

const tickText = (seconds, step) => (step < 1 ? `${+seconds.toFixed(3)} s` : duration(seconds, true).replace(/ 0 (s|min)$/, ""));

export function timeline(inspected) {
  const lists = new Map([["", { steps: [], next: null }]]); // by the path of each opened step
  const tree = h("div.tree", { role: "tree", "aria-label": "Steps" }), axis = h("div.axis", { "aria-hidden": "true" });
  const state = select("state", [["", "All steps"]], { "aria-label": "Show steps" }), content = h("div");
  let zoomed = null, current = inspected.selected, shown = [], generation = 0, isFirst = true;

  const whole = () => {
    const { created, ended, now, status, last_event: last } = inspected.run;
    return [created, Math.max(ended ?? (status === "interrupted" ? last : now), created + 0.001)];
  };
  const rangeOf = ({ spans }) => [spans[0].start, Math.max(spans.at(-1).end ?? whole()[1], spans[0].start + 0.001)];
  const selectedStep = () => shown.find((row) => row.step?.path === inspected.selected && row.step.spans.length)?.step;
  const zoom = button("Zoom to step", async () => render((zoomed = zoomed ? null : rangeOf(selectedStep()))), { icon: "search" });

  async function read(parent, wanted, from = { steps: [], next: 0 }) {
    const list = { steps: [...from.steps], next: from.next };
    do {
      const limit = Math.min(wanted - list.steps.length, MOST_AT_ONCE);
      const page = await inspected.get("steps", { parent, status: state.value || null, after: list.next, limit });
      list.steps.push(...page.steps);
      list.next = page.next;
    } while (list.next && list.steps.length < wanted);
    return list;
  }

  async function load(parent, extra = 0) {
    const own = generation, before = lists.get(parent), size = before?.steps.length ?? 0;
    const list = await (extra ? read(parent, size + extra, before) : read(parent, Math.max(size, PAGE)));
    if (own === generation && lists.get(parent) === before) lists.set(parent, list);
  }

  async function refresh() {
    await Promise.all([...lists.keys()].map((parent) => load(parent)));
    const sought = isFirst && inspected.selected;
    isFirst = false;
    for (let parent = ""; sought; ) {
      const holder = lists.get(parent).steps.find(({ path }) => sought.startsWith(`${path}/`));
      if (!holder) break;
      await load((parent = holder.path));
    }
    render();
  }

  async function toggle(path) {
    if (!lists.delete(path)) await load(path);
    for (const inner of lists.keys()) if (inner.startsWith(`${path}/`)) lists.delete(inner);
    render();
  }

  function* rowsIn(parent, level) {
    const { steps, next } = lists.get(parent);
    for (const step of steps) {
      const opens = step.inside > 0 && !state.value, isOpen = lists.has(step.path);
      yield { key: step.path, step, parent, level, opens, isOpen };
      if (isOpen) yield* rowsIn(step.path, level + 1);
    }
    if (next) yield { key: `${parent}//more`, parent, level, count: steps.length };
  }

  function bar({ kind, start, end }) {
    const element = h("span.span", { "data-kind": kind, title: joined(KINDS[kind] ?? kind, end && duration(end - start)) });
    element.style.setProperty("--start", start - inspected.run.created);
    if (end) element.style.setProperty("--end", end - inspected.run.created);
    return element;
  }

  function treeRow(value) {
    const element = h("div.step-row", { role: "treeitem", tabindex: -1 });
    return updating(element, (row) => {
      const { key, step, parent, level, opens, isOpen } = (element.row = row);
      Object.assign(element, { ariaLevel: level, ariaExpanded: opens ? isOpen : null }).dataset.path = key;
      element.style.setProperty("--level", Math.min(level - 1, 6));
      if (!step) return element.replaceChildren(h("span.step-name.onward", null, `Show more after these ${number(row.count)}`));
      const name = step.path.slice(parent && parent.length + 1), time = step.reused_from ? "" : took(step);
      element.ariaLabel = [name, step.status, step.reused_from && "reused", tries(step), time, price(step.usage)].filter(Boolean).join(", ");
      element.replaceChildren(
        h("span.step-name", { title: joined(step.path, typeName(step.type)) },
          h("span.twist", null, opens && icon("chevron")), mark(step.status), h("span.name", null, name),
          step.tries > 1 && h("span.tries", { title: tries(step) }, `×${step.tries}`),
          opens && h("span.inside", null, number(step.inside))),
        h("span.track", null, step.spans.length ? step.spans.map(bar) : h("span.idle", null, step.reused_from ? "reused" : step.status)),
        h("span.step-time", null, time), h("span.step-cost", null, price(step.usage).replace("cost ", "").replace(" + unknown", " + ?")));
    }, value);
  }

  // The bars are placed by CSS from these, so that the passing of time moves them without a redraw.
  function scale() {
    const [origin, end] = whole(), [from, to] = (zoomed ?? [origin, end]).map((time) => time - origin);
    for (const [name, value] of Object.entries({ from, length: to - from, now: end - origin })) content.style.setProperty(`--${name}`, value);
    const wanted = (to - from) / Math.max(2, (axis.clientWidth || 240) / 70), step = TICKS.find((each) => each >= wanted) ?? Math.ceil(wanted / 86400) * 86400;
    const ticks = [];
    for (let n = Math.ceil(from / step); n * step < to - step / 2; n++) {
      ticks.push(h("span", null, tickText(n * step, step)));
      ticks.at(-1).style.setProperty("--start", n * step);
    }
    axis.replaceChildren(...ticks);
  }

  function showSelection() {
    const rows = [...tree.children], stop = rows.find(({ row }) => row.key === current) ?? rows[0];
    for (const row of rows) Object.assign(row, { tabIndex: row === stop ? 0 : -1, ariaSelected: row.row.key === inspected.selected });
    zoom.lastChild.textContent = zoomed ? "Whole run" : "Zoom to step";
    zoom.disabled = !zoomed && !selectedStep();
  }

  const option = ({ name, label }) => h("option", { value: name }, label);
  const table = h("div.gantt", null, h("div.step-row.head", null, h("span", null, "Step"), axis, h("span.step-time", null, "Time"), h("span.step-cost", null, "Cost")), tree);
  state.replaceChildren();
  function render() {
    const counts = { ...(state.value && { [state.value]: 0 }), ...inspected.run.states }, chosen = state.value;
    const options = [{ name: "", label: "All steps" }, ...Object.keys(counts).sort().map((name) => ({ name, label: `${name} (${number(counts[name])})` }))];
    sync(state, options.map((each) => [each.name, option, each]));
    state.value = chosen;
    shown = [...rowsIn("", 1)];
    sync(tree, shown.map((row) => [row.key, treeRow, row]));
    sync(content, [shown.length ? ["table", keep, table] : ["none", empty, chosen ? `No step is ${chosen}.` : "No step has begun."]]);
    scale();
    showSelection();
  }

  async function activate({ row: { step, key, parent } }) {
    if (step) return inspected.select((current = key));
    const size = lists.get(parent).steps.length;
    await load(parent, PAGE);
    render();
    focus([...tree.children].find(({ row }) => row.key === lists.get(parent).steps[size]?.path));
  }

  function focus(element) {
    if (!element) return;
    current = element.row.key;
    showSelection();
    element.focus();
  }

  tree.onclick = ({ target }) => {
    const element = target.closest(".step-row");
    if (!element) return;
    focus(element);
    (target.closest(".twist") && element.row.opens ? toggle(element.row.key) : activate(element)).catch(complain);
  };
  tree.ondblclick = ({ target }) => target.closest(".step-row")?.row.opens && !target.closest(".twist") && toggle(current).catch(complain);
  tree.onkeydown = (event) => {
    const element = event.target, { key, parent, opens, isOpen } = element.row;
    const work = {
      ArrowDown: () => focus(element.nextSibling),
      ArrowUp: () => focus(element.previousSibling),
      Home: () => focus(tree.firstChild),
      End: () => focus(tree.lastChild),
      ArrowRight: () => opens && (isOpen ? focus(element.nextSibling) : toggle(key)),
      ArrowLeft: () => (isOpen ? toggle(key) : focus([...tree.children].find(({ row }) => row.key === parent))),
      Enter: () => activate(element),
      " ": () => activate(element),
    }[event.key];
    if (!work || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    Promise.resolve(work()).catch(complain);
  };
  state.onchange = () => {
    generation++;
    lists.clear();
    lists.set("", { steps: [], next: null });
    refresh().catch(complain);
  };
  inspected.addEventListener("change", scale);
  inspected.addEventListener("select", showSelection);
  new ResizeObserver(scale).observe(content);

  const legend = h("div.legend", null, LEGEND.map((kind) => h("span", null, h("span.span", { "data-kind": kind }), KINDS[kind])));
  return { element: h("div.stack", null, h("div.tools", null, state, zoom, legend), content), refresh };
}
