// Shows the view that the address names after its #.
import { h, refusal } from "./kit.js";
import { VIEWS } from "./views.js";

// href`/graphs/${graph}` is a link to a view, with its values escaped.
export const escaped = (parts, ...values) => String.raw({ raw: parts }, ...values.map(encodeURIComponent));
export const href = (...template) => `#${escaped(...template)}`;
export const go = (hash) => location.assign(hash);
export const route = { view: null, params: {} };
export const navigation = new EventTarget();

let leaving = new AbortController();
let outlet;

function match(path) {
  for (const view of VIEWS) {
    const found = path.match(`^${view.path.replace(/:(\w+)/g, "(?<$1>[^/]+)")}$`);
    if (!found) continue;
    return { view, params: Object.fromEntries(Object.entries(found.groups ?? {}).map(([key, text]) => [key, decodeURIComponent(text)])) };
  }
  throw new Error("There is no such page.");
}

const sheets = new Map();
function styled(name) {
  if (name && !sheets.has(name)) {
    const add = (done) => document.head.append(h("link", { rel: "stylesheet", href: `/${name}`, onload: done, onerror: done }));
    sheets.set(name, new Promise(add));
  }
  return sheets.get(name);
}

const failure = (error) =>
  h("div.page", null, refusal(error.message),
    h("div.actions", null, h("button", { onclick: () => location.reload() }, "Try again"), h("a.button", { href: "#/" }, "All graphs")));

export async function show() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const [path, query] = (location.hash.slice(1) || "/").split("?");
  let element;
  outlet.ariaBusy = "true";
  try {
    const { view, params } = Object.assign(route, match(path));
    document.title = [params.node, params.graph, view.title, "AgentPark"].filter(Boolean).join(" · ");
    navigation.dispatchEvent(new Event("change"));
    const [module] = await Promise.all([view.load(), styled(view.css)]);
    element = await module.default({ params, query: new URLSearchParams(query), signal });
  } catch (error) {
    element = failure(error);
    if (error.isOffline) navigation.addEventListener("reconnect", show, { signal });
  }
  if (signal.aborted) return;
  const isFirst = !outlet.firstChild;
  outlet.replaceChildren(element);
  outlet.ariaBusy = "false";
  outlet.scrollTop = 0;
  if (!isFirst) outlet.focus({ preventScroll: true });
}

export function startRouter(main) {
  outlet = main;
  addEventListener("hashchange", show);
  show();
}
