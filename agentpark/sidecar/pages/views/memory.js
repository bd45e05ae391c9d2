// What agents remember, with a search.
import { api } from "../api.js";
import { deleteMessage } from "../chat.js";
import { count, h, moment } from "../kit.js";
import { href } from "../router.js";
import { button, complain, copy, heading, linkRow, list, refreshing } from "../ui.js";

const PAGE = 50;
const shelfLink = ({ graph, node, conversation }) => href`/memory?graph=${graph}&node=${node}&conversation=${conversation}`;

// With a `graph` and a `node`, only that node's.
export async function memoryPane({ graph, node, conversation } = {}) {
  const search = h("input", { type: "search", "aria-label": "Search memory", placeholder: "Search memory" });

  const messageRow = (item, again) =>
    h("div.item", null,
      h("span.words", null,
        h("span.hint", null, !node && [h("a", { href: shelfLink(item) }, `${item.graph} / ${item.node}`), " · "],
          [item.role, item.conversation !== "main" && item.conversation, item.created && moment(item.created)].filter(Boolean).join(" · ")),
        h("span.excerpt", null, item.text)),
      h("span.actions", null,
        button("Copy message", () => copy(item.text), { icon: "copy", bare: true }),
        button("Delete message", () => deleteMessage(item.id).then(again), { icon: "trash", bare: true })));
  const shelfRow = (shelf) =>
    linkRow(shelfLink(shelf), `${shelf.graph} / ${shelf.node}`,
      [count(shelf.messages, "message"), shelf.conversation !== "main" && shelf.conversation, moment(shelf.last)].filter(Boolean).join(" · "));

  const results = await refreshing(async (again) => {
    const q = search.value.trim(), rows = (messages) => messages.map((item) => messageRow(item, again));
    if (q) return list(rows((await api("/memory/search", { query: { q, graph, node } })).messages), "No message has those words.");
    if (!node) return list((await api("/memory")).memories.map(shelfRow), "No agent remembers anything yet.");
    const read = async (before) => (await api("/memory/messages", { query: { graph, node, conversation, before, limit: PAGE } })).messages.reverse();
    let page = await read();
    const shown = list(rows(page), "This node remembers nothing.");
    const more = button("Show earlier messages", async () => {
      shown.append(...rows((page = await read(page.at(-1).id))));
      more.hidden = page.length < PAGE;
    });
    return [shown, page.length === PAGE && h("div.actions", null, more)];
  });
  let timer;
  search.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(() => results.again().catch(complain), 150);
  };
  return h("div.stack", null, search, results);
}

export default async function memory({ query }) {
  const shelf = Object.fromEntries(query);
  const top = shelf.node
    ? heading(`${shelf.graph} / ${shelf.node}`, { back: ["#/memory", "memory"], about: shelf.conversation !== "main" && shelf.conversation })
    : heading("Memory", { about: "What each agent remembers of its conversations." });
  return h("div.page", null, top, await memoryPane(shelf));
}
