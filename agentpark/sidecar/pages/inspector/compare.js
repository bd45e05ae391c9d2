// Two runs, node by node.
import { api } from "../api.js";
import { badge, count, diff, h, icon, mark, refusal } from "../kit.js";
import { href } from "../router.js";
import { button, empty, heading } from "../ui.js";
import { facts, joined, price, runLink, took, when } from "./shared.js";

const runCard = (run, letter) =>
  h("section.compared", { "aria-label": `Run ${letter}` },
    h("h2", null, h("span.letter", { "data-side": letter }, letter), run.graph, h("a.run-id", { href: runLink(run.id) }, run.id)),
    facts([["State", badge(run.status)], ["Started", when(run.created)], ["Took", took({ started: run.created, ended: run.ended })], ["Cost", price(run.usage)]]));

const side = (step, letter) =>
  h("span.side-of", null, h("span.letter", { "data-side": letter }, letter), step
    ? [mark(step.status), h("span.side-words", null, h("span.brief", null, step.brief || step.status), h("span.time", null, joined(step.reused_from ? "reused" : took(step), price(step.usage))))]
    : h("span.brief", null, "not in this run"));

const verdict = ({ a, changed }) => (changed[0] === "presence" ? `only in ${a ? "A" : "B"}` : changed.join(", ") || "same");

function diffs(text) {
  const element = diff({ name: "Differences", text: text.trimEnd() });
  element.firstChild.remove(); // these are no files
  return element;
}

// Its body is made when it is first opened.
function lazy(summary, make, attributes) {
  const body = h("div.folded");
  const ontoggle = async () => details.open && !body.firstChild && body.replaceChildren(...(await make().catch((error) => [refusal(error.message)])).filter(Boolean));
  const details = h("details.pair-row", { ontoggle, ...attributes }, summary, body);
  return details;
}

export default async function compareView({ params: { run: a, other: b } }) {
  const read = (what, query) => api(`/compare${what}`, { query: { a, b, ...query } });

  function pairRow(pair, parent) {
    const summary = h("summary", null,
      h("span.pair-name", null, icon("chevron"), h("span.words", null, h("strong", null, pair.path.slice(parent && parent.length + 1)), h("span.verdict", null, verdict(pair)))),
      side(pair.a, "A"), side(pair.b, "B"));
    return lazy(summary, async () => {
      const { diff: text } = pair.changed.length ? await read("/diff", { path: pair.path }) : {};
      const links = [[pair.a, a, "A"], [pair.b, b, "B"]].map(([step, id, letter]) => step && h("a.button", { href: runLink(id, pair.path) }, `Open in ${letter}`));
      return [text && diffs(text), (pair.a?.inside || pair.b?.inside) && (await pairs(pair.path)), h("div.actions", null, links)];
    }, { "data-same": !pair.changed.length, "data-path": pair.path });
  }

  async function pairs(parent, onPage = () => {}) {
    const element = h("div.list.pairs");
    let after = null;
    const more = h("div.item", null, button("Show more steps", add));
    async function add() {
      const { nodes, next } = await read("/nodes", { parent, after });
      const rows = nodes.map((pair) => pairRow(pair, parent)), hadFocus = more.contains(document.activeElement);
      more.remove();
      element.append(...rows, ...((after = next) ? [more] : []));
      if (hadFocus) rows[0]?.firstChild.focus();
      onPage(nodes, next);
    }
    await add();
    return element;
  }

  const tally = h("h2.titles");
  let seen = 0, differing = 0;
  const [overview, nodes] = await Promise.all([read(""), pairs("", (page, next) => {
    seen += page.length;
    differing += page.filter((pair) => pair.changed.length).length;
    tally.textContent = `${differing || "None"} of ${next ? "the first " : ""}${count(seen, "node")} ${differing > 1 ? "differ" : "differs"}`;
  })]);
  const only = h("input", { type: "checkbox", onchange: () => nodes.classList.toggle("only-differences", only.checked) });
  const notebook = overview.diff && h("div.list", null, lazy(h("summary.plain", null, icon("chevron"), "The notebook or its values differ"), async () => [diffs(overview.diff)]));
  return h("div.page.broad", null,
    heading("Compare runs", { back: ["#/runs", "runs"] }, h("a.button", { href: href`/runs/${b}/compare/${a}` }, icon("stale"), "Swap")),
    h("div.two", null, runCard(overview.a, "A"), runCard(overview.b, "B")),
    notebook,
    h("section.stack", null, h("div.bar-row", null, tally, h("label.check", null, only, "Only differences")), seen ? nodes : empty("Neither run has a step yet.")));
}
