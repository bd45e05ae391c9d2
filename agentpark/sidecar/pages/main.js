// The shell: the top bar, the graph list beside it, and the place where views appear.
import { api, connection, pc } from "./api.js";
import { graphMark, newGraph } from "./graphs.js";
import { h, icon, sync } from "./kit.js";
import { park, watchPark } from "./park.js";
import { href, navigation, route, startRouter } from "./router.js";
import { setTheme } from "./theme.js";
import { button } from "./ui.js";
import { VIEWS } from "./views.js";

const waiting = h("span.count", { hidden: true });
const links = VIEWS.filter((view) => view.nav).map(({ path, title, wide, icon: picture }) =>
  h(wide ? "a.wide" : "a", { href: `#${path}` }, icon(picture), title, path === "/inbox" && waiting));
const pcName = h("span", null, pc ?? "This PC");
const graphs = h("nav", { "aria-label": "Graph list" });
const offline = h("p.note.warn.offline", { role: "status", hidden: true }, icon("running"), "No connection. Reconnecting…");
const main = h("main", { tabindex: -1 });

const graphLink = (graph) =>
  h("a", { href: href`/graphs/${graph.id}`, title: graph.id }, h("span.name", null, graph.id), graphMark(graph));

function render() {
  const { view, params } = route;
  const place = params.graph ? "#/" : `#/${view?.path.split("/")[1]}`;
  for (const link of links) link.ariaCurrent = link.hash === place ? "page" : null;
  sync(graphs, park.graphs.map((graph) => [graph.id, graphLink, graph]));
  for (const link of graphs.children) link.ariaCurrent = link.title === params.graph ? "page" : null;
  waiting.textContent = park.waiting;
  waiting.hidden = !park.waiting;
}

setTheme();
document.body.replaceChildren(
  h("button.skip", { onclick: () => main.focus() }, "Skip to content"),
  h("header.top", null,
    h("a.brand", { href: "#/", "aria-label": "AgentPark" }, h("img", { src: "/icon.svg", alt: "", width: 24, height: 24 }), h("span", null, "AgentPark")),
    h("nav.main-nav", { "aria-label": "Main" }, links),
    h("div.actions", null,
      h(pc ? "a.button.quiet.pc.remote" : "a.button.quiet.pc", { href: "#/pcs", title: "Choose a PC" }, icon("pc"), pcName),
      h("a.button.quiet", { href: "#/settings", "aria-label": "Settings" }, icon("settings"), h("span", null, "Settings")))),
  offline,
  h("aside.side", null, h("div.side-title", null, h("span.label", null, "Graphs"), button("Add a graph", newGraph, { icon: "plus", bare: true })), graphs),
  main,
  h("div.toasts", { "aria-live": "polite" }),
);

connection.addEventListener("lost", () => (offline.hidden = false));
connection.addEventListener("back", () => {
  offline.hidden = true;
  navigation.dispatchEvent(new Event("reconnect"));
});
navigation.addEventListener("change", render);
watchPark(render);
startRouter(main);
if (pc) api("/remotes", { local: true }).then(({ remotes }) => (pcName.textContent = remotes.find(({ id }) => id === pc)?.name ?? pc), () => {});
// Browsers refuse this on plain HTTP or with an untrusted certificate. The pages work without it.
navigator.serviceWorker?.register("/service-worker.js").catch(() => {});
