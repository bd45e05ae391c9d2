// Exported apps, and the links that share them.
import { api, path, post, remove } from "../api.js";
import { origin } from "../graphs.js";
import { h, icon, moment } from "../kit.js";
import { readGraphs } from "../park.js";
import { ask, button, confirm, copy, empty, field, heading, refreshing, row, select } from "../ui.js";

function appBox(app, base, again) {
  const revoke = (share) =>
    confirm("Revoke this link?", "Whoever holds it loses the app at once.", "Revoke", () => remove(path`/apps/${app.id}/shares/${share.id}`).then(again));
  return h("section.list", { "aria-label": app.name },
    row(app.name, !app.shares.length && "Only you can open it.",
      h("a.button", { href: base + app.url, target: "_blank" }, icon("open"), "Open"),
      button("Share", () => post(path`/apps/${app.id}/shares`).then(again), { icon: "plus" })),
    app.shares.map((share) =>
      row(h("code", null, share.url), `Opens this app alone. Made ${moment(share.created)}.`,
        button("Copy link", () => copy(share.url), { icon: "copy" }), button("Revoke", () => revoke(share)))));
}

export default async function apps() {
  const base = await origin();
  const boxes = await refreshing(async (again) => {
    const { apps } = await api("/apps");
    return apps.length ? apps.map((app) => appBox(app, base, again)) : empty("No apps yet. Export a graph to make one.");
  });
  async function exportOne() {
    const graph = field("Graph", select("graph", (await readGraphs()).map(({ id }) => id), { required: true }), "An app of the same name is replaced, and kept in memories/trash.");
    await ask("Export a graph as an app", graph, "Export", (body) => post("/apps", body).then(boxes.again));
  }
  return h("div.page", null, heading("Apps", { about: "Graphs that others can use, and cannot change." }, button("Export a graph", exportOne, { icon: "plus" })), boxes);
}
