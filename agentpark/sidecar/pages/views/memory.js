// What agents remember, with a search.
import { api, path } from "../api.js";
import { deleteMessage } from "../chat.js";
import { count, h, moment } from "../kit.js";
import { href } from "../router.js";
import { button, complain, copy, heading, linkRow, list, refreshing } from "../ui.js";

// With a `graph` and a `node`, only that node's.
export async function memoryPane({ graph, node } = {}) {
  const search = h("input", { type: "search", "aria-label": "Search memory", placeholder: "Search memory" });

  const messageRow = (item, again) =>
    h("div.item", null,
      h("span.words", null,
        h("span.hint", null, !node && [h("a", { href: href`/graphs/${item.graph}/nodes/${item.node}` }, `${item.graph} / ${item.node}`), " · "],
          [item.role, item.conversation !== "main" && item.conversation, item.created && moment(item.created)].filter(Boolean).join(" · ")),
        h("span.excerpt", null, item.text)),
      h("span.actions", null,
        button("Copy message", () => copy(item.text), { icon: "copy", bare: true }),
        button("Delete message", () => deleteMessage(item.id).then(again), { icon: "trash", bare: true })));
  const shelfRow = (shelf) =>
    linkRow(href`/graphs/${shelf.graph}/nodes/${shelf.node}/memory`, `${shelf.graph} / ${shelf.node}`,
      [count(shelf.messages, "message"), shelf.conversation !== "main" && shelf.conversation, moment(shelf.last)].filter(Boolean).join(" · "));

  const results = await refreshing(async (again) => {
    const q = search.value.trim(), rows = (messages) => messages.map((item) => messageRow(item, again));
    if (q) return list(rows((await api("/memory/search", { query: { q, graph, node } })).messages), "No message has those words.");
    if (!node) return list((await api("/memory")).memories.map(shelfRow), "No agent remembers anything yet.");
    const { messages } = await api(path`/nodes/instances/${node}/memory`, { query: { graph_id: graph } });
    return list(rows(messages.reverse()), "This node remembers nothing.");
  });
  let timer;
  search.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(() => results.again().catch(complain), 150);
  };
  return h("div.stack", null, search, results);
}

export default async () => h("div.page", null, heading("Memory", { about: "What each agent remembers of its conversations." }), await memoryPane());
