// A run's tasks in columns, by state.
import { h, icon, keep, mark, number, sync, updating } from "../kit.js";
import { button } from "../ui.js";
import { joined, latest, price, took, tries, typeName } from "./shared.js";

const PAGE = 30;
const MOST = 990;
const TITLES = { queued: "Queued", running: "Running", waiting: "Waiting", done: "Done", failed: "Failed", skipped: "Skipped or stopped" };

export function board(inspected) {
  const element = h("div.board");
  let limit = PAGE;

  function card(value) {
    const own = h("button.task", { type: "button", "data-path": value.path, onclick: () => inspected.select(value.path) });
    return updating(own, (task) => {
      own.disabled = !!task.is_ahead;
      own.dataset.state = task.status;
      own.replaceChildren(...[
        h("span.task-name", null, mark(task.status), h("strong", null, task.path)),
        task.brief && h("span.task-brief", null, task.brief),
        task.task && h("span.task-facts", null, joined(task.task.branch, task.task.status)),
        h("span.task-facts", null, joined(typeName(task.type), task.reused_from ? "reused" : took(task), tries(task), price(task.usage))),
      ].filter(Boolean));
    }, value);
  }

  function column(value) {
    const total = h("span.inside"), cards = h("div.tasks");
    const more = button("Show more", () => refresh((limit += PAGE)), { kind: "more" });
    const own = h("section.column", { "aria-label": TITLES[value.name], "data-state": value.name }, h("h2", null, icon(value.name), TITLES[value.name], total), cards);
    return updating(own, ({ count, cards: tasks }) => {
      total.textContent = number(count);
      own.classList.toggle("none", !count);
      sync(cards, [...tasks.map((task) => [task.path, card, task]), count > tasks.length && limit < MOST && ["/more", keep, more]]);
    }, value);
  }

  const showSelection = () => {
    for (const task of element.querySelectorAll(".task")) task.ariaCurrent = task.dataset.path === inspected.selected ? "true" : null;
  };
  const show = latest(element, async () => (await inspected.get("board", { limit })).columns.map((each) => [each.name, column, each]));
  const refresh = () => show().then(showSelection);
  inspected.addEventListener("select", showSelection);
  return { element, refresh };
}
