// The questions before a run is resumed, retried, forked or compared.
import { api, newId } from "../api.js";
import { h, mark, notice, refusal } from "../kit.js";
import { textOf } from "../live.js";
import { go, href } from "../router.js";
import { ask, dialog, field, linkRow, list } from "../ui.js";
import { joined, latest, price, runLink, when } from "./shared.js";

const MOST_NAMES = 12;

const editedBox = ({ actions }, checked = false) =>
  actions.includes("open") && h("label.check", null, h("input", { type: "checkbox", name: "edited", checked }), "Use the notebook as it is now");

export const resume = (inspected) =>
  ask("Resume this run?", [
    h("p", null, "Finished steps keep their results. Those that failed or were stopped are tried again."),
    editedBox(inspected.run, inspected.run.status !== "interrupted"),
  ], "Resume", ({ edited }) => inspected.send("resume", { edited: !!edited }).then(() => inspected.refresh()));

const names = (nodes) => nodes.slice(0, MOST_NAMES).map(({ name }) => name).join(", ") + (nodes.length > MOST_NAMES ? ` and ${nodes.length - MOST_NAMES} more` : "");
const warning = (text) => h("p.note.warn", null, text);

// Asks, with what would run again, and shows the new run.
async function branch(inspected, node, { title, label, fields, action, body = () => ({}) }) {
  const reach = h("div.stack"), box = editedBox(inspected.run), id = newId().slice(0, 12);
  const show = latest(reach, (edited) => inspected.get("reach", { node, edited }).then(({ nodes }) => {
    const [paid, external] = ["paid", "external"].map((effect) => nodes.filter((each) => each.effect === effect));
    return [
      ["all", notice, `May run again: ${names(nodes)}.`],
      paid.length > 0 && ["paid", warning, `Costs money again: ${names(paid)}.`],
      external.length > 0 && ["external", warning, `May change things outside, or cost money, again: ${names(external)}.`],
    ];
  }, (error) => [["refused", refusal, error.message]]));
  if (box) box.onchange = ({ target }) => show(target.checked);
  await show(false);
  return ask(title, [fields, box, reach], label, async (values) =>
    go(runLink((await inspected.send(action, { node, edited: !!values.edited, trace_id: id, ...body() })).id)));
}

export const retry = (inspected, node) =>
  branch(inspected, node, {
    title: `Retry from ${node}?`, label: "Retry", action: "retry",
    fields: h("p", null, "This makes a new run, and leaves this one as it is. The nodes before it keep their results."),
  });

export async function fork(inspected, node) {
  const start = node ?? inspected.run.start;
  const { inputs = [] } = start ? await inspected.get("step", { path: start }).catch(() => ({})) : {};
  const parts = inputs.flat(), text = h("textarea", { rows: 6, autofocus: true });
  text.value = textOf(parts.filter((part) => part.type !== "resource"));
  const isCut = parts.some((part) => part.cut || part.preview);
  if (isCut) text.value = "";
  const original = text.value;
  const hint = joined(isCut && "The input is too long to show. Left empty, it stays as it was.", parts.some((part) => part.type === "resource") && "Its files stay.");
  return branch(inspected, node, {
    title: node ? `Fork at ${node}` : "Fork this run", label: "Run fork", action: "fork",
    fields: start ? field(`Input of ${start}`, text, hint) : h("p", null, "This graph has no trigger, so it runs whole. To change an input, fork at a step."),
    body: () => (text.value === original ? {} : { text: text.value }), // untouched data stays data
  });
}

export async function compareWith(run) {
  const { runs } = await api("/runs", { query: { graph: run.graph, brief: true, limit: 31 } });
  return dialog("Compare with", (close) => {
    const rows = runs.filter(({ id }) => id !== run.id).map((other) => {
      const [a, b] = other.created < run.created ? [other, run] : [run, other];
      return linkRow(href`/runs/${a.id}/compare/${b.id}`, other.id, joined(when(other.created), price(other.usage)), mark(other.status));
    });
    for (const row of rows) row.onclick = () => close();
    return list(rows, "This graph has no other run. Fork this one, or tick any two in the list of runs.");
  });
}
