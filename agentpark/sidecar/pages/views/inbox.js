// Every approval, question and unknown step that waits for the owner.
import { api, path, post } from "../api.js";
import { h, moment, requestEntries, sync } from "../kit.js";
import { park } from "../park.js";
import { href } from "../router.js";
import { button, complain, empty, heading, toast } from "../ui.js";

const PAGE = 100;

function waiting(request) {
  const form = h("div");
  sync(form, requestEntries({ requests: [request] }));
  const from = h("p.hint", null, h("a", { href: href`/graphs/${request.graph}` }, request.graph), ` · ${moment(request.created)}`);
  return h("article.waiting", null, from, form);
}

export default async function inbox({ signal }) {
  const items = h("div.stack");
  let latest = 0, shown = PAGE;
  const more = button("Show more", () => (shown += PAGE, refresh()));
  async function refresh() {
    const own = ++latest, { requests } = await api(`/requests?limit=${shown + 1}`);
    if (own !== latest) return;
    more.hidden = !requests.splice(shown).length;
    sync(items, [...requests.map((request) => [request.id, waiting, request]), !requests.length && ["none", empty, "Nothing waits for you."]]);
  }
  items.addEventListener("act", ({ detail: { request, reply, text, comment } }) =>
    post(path`/requests/${request}/answer`, { reply, text, comment }).then(() => toast("Answered")).then(refresh).catch(complain));
  park.addEventListener("inbox", () => refresh().catch(complain), { signal });
  await refresh();
  return h("div.page", null, heading("Inbox", { about: "Approvals, questions, and steps whose outcome is unknown." }), items, more);
}
