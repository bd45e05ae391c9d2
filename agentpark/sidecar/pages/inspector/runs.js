// The runs, by graph, state and date.
import { api } from "../api.js";
import { graphHeading } from "../graphs.js";
import { badge, h, keep, moment, sync, updating } from "../kit.js";
import { go, href } from "../router.js";
import { button, empty, field, input } from "../ui.js";
import { choice, filters, graphChoice, poll, price, runLink, runsHeading, took, when } from "./shared.js";

const PAGE = 50;
const STATES = ["queued", "running", "waiting", "done", "failed", "cancelled", "interrupted"];

function midnight(day, later = 0) {
  if (!day) return null;
  const date = new Date(`${day}T00:00`);
  return date.setDate(date.getDate() + later) / 1000 || null;
}

export default async function runsView({ params, query, signal }) {
  const picked = new Map(), rows = h("div.list.run-list"), body = h("div.stack");
  const hint = h("span.hint", { role: "status" });
  let runs = [], hasMore = false, newest = 0;

  const compare = button("Compare", () => {
    const [a, b] = [...picked.values()].sort((x, y) => x.created - y.created);
    go(href`/runs/${a.id}/compare/${b.id}`);
  });
  const more = button("Show older runs", () => load({ older: true }));
  const form = filters([
    !params.graph && (await graphChoice(query.get("graph"))),
    choice("State", "status", [["", "All states"], ...STATES], query.get("status")),
    field("From", input("from", { type: "date", value: query.get("from") })),
    field("To", input("to", { type: "date", value: query.get("to") })),
  ], () => load({ afresh: true }));

  async function load({ older = false, afresh = false } = {}) {
    const own = older || afresh ? ++newest : newest, { graph = params.graph, status, from, to } = form.values();
    const wanted = { graph: graph || null, status: status || null, since: midnight(from), until: midnight(to, 1) };
    const { runs: page } = await api("/runs", { query: { ...wanted, brief: true, limit: PAGE + 1, before: older ? runs.at(-1).id : null } });
    if (own !== newest) return;
    const joinAt = older || afresh || page.length <= PAGE ? -1 : runs.findIndex(({ id }) => id === page[PAGE].id);
    if (joinAt < 0) hasMore = page.length > PAGE;
    runs = [...(older ? runs : []), ...page.slice(0, PAGE), ...(joinAt < 0 ? [] : runs.slice(joinAt))];
    render(Object.values(form.values()).some(Boolean));
  }

  function showPicks() {
    compare.disabled = picked.size !== 2;
    hint.textContent = ["Tick two runs to compare them.", "Tick one more run."][picked.size] ?? "";
    for (const row of rows.children) row.firstChild.firstChild.checked = picked.has(row.dataset.id);
  }

  function runRow(run) {
    const box = h("input", { type: "checkbox", "aria-label": `Pick run ${run.id} to compare` });
    const link = h("a", { href: runLink(run.id) });
    box.onchange = () => {
      box.checked ? picked.set(run.id, run) : picked.delete(run.id);
      if (picked.size > 2) picked.delete(picked.keys().next().value);
      showPicks();
    };
    return updating(h("div.run-row", { "data-id": run.id }, h("label", null, box), link), ({ id, graph, status, created, ended, usage, error }) => {
      const state = badge(status);
      state.removeAttribute("role");
      link.replaceChildren(
        h("span.words", null, h("span.run-name", null, h("strong", null, graph), h("span.run-id", null, id)), error && h("span.hint", null, error)),
        h("span.run-state", null, state),
        h("span.run-figures", null, h("span", { title: moment(created) }, when(created)), h("span", null, took({ started: created, ended })), h("span", null, price(usage))));
    }, run);
  }

  const picks = h("div.picks", null, hint, compare);
  function render(isFiltered) {
    sync(rows, runs.map((run) => [run.id, runRow, run]));
    sync(body, [
      (runs.length > 1 || picked.size > 0) && ["picks", keep, picks],
      runs.length ? ["rows", keep, rows] : ["none", empty, isFiltered ? "No run fits these filters." : "No runs yet. Run a graph, and it appears here."],
      hasMore && ["more", keep, more],
    ]);
    showPicks();
  }

  await load({ afresh: true });
  poll(load, signal, 1500);
  return h("div.page", null, params.graph ? graphHeading(params.graph) : runsHeading("History", query.get("graph")), form, body);
}
