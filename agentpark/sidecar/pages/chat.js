// A conversation with one node.
import { api, newId, path, remove } from "./api.js";
import { composer, h, icon, keep, message, notice, refusal, requestEntries, sync } from "./kit.js";
import { textOf } from "./live.js";
import { button, complain, confirm, copy, download, empty } from "./ui.js";

const UNDER_WAY = ["queued", "running", "waiting", "unknown"];

function names(all) {
  return all.length > 3 ? `${all.slice(0, 3).join(", ")} and ${all.length - 3} more` : new Intl.ListFormat("en").format(all);
}

// Says where a message will go. `isKept()` is whether the person keeps it to this node.
function flowNote(graph, name, file, signal) {
  const memo = `only ${graph} ${name}`;
  const only = h("input", { type: "checkbox", checked: localStorage.getItem(memo) === "true" });
  const text = h("span"), choice = h("label.check", null, only, "Only this node");
  const element = h("div.flow", null, h("p.note", { role: "status" }, icon("info"), text), choice);
  let flows;
  function render() {
    const { flows_to: all, flows_to_external: external } = flows;
    choice.hidden = !all.length && !only.checked;
    element.dataset.external = !only.checked && external.length > 0;
    text.textContent = only.checked || !all.length ? "A message stays in this node."
      : external.length ? `Flows on to ${names(external)}, which can change things outside.`
      : `Flows on to ${names(all)}. Nothing outside changes.`;
  }
  const read = async () => render((flows = await api(path`/graphs/${graph}/nodes/${name}`)));
  only.onchange = () => render(localStorage.setItem(memo, only.checked));
  file.addEventListener("change", () => read().catch(() => {}), { signal }); // the node itself may be gone
  return read().then(() => Object.assign(element, { isKept: () => only.checked }));
}

export const deleteMessage = (id) =>
  confirm("Delete this message?", "The node forgets it. This cannot be undone.", "Delete", () => remove(path`/memory/messages/${id}`));

export const clearMemory = (graph, name) =>
  confirm(`Clear the memory of ${name}?`, "Its whole conversation is deleted. This cannot be undone.", "Clear memory",
    () => remove(path`/nodes/instances/${name}/memory`, { query: { graph_id: graph } }));

const messageActions = ({ name, id, parts }) =>
  h("div.actions", null,
    button("Copy message", () => copy(textOf(parts)), { icon: "copy", bare: true }),
    button("Save message", () => download(`${name}-${id ?? "result"}.md`, textOf(parts)), { icon: "save", bare: true }),
    typeof id === "number" && button("Delete message", () => deleteMessage(id), { icon: "trash", bare: true }));

const bubble = ({ role, parts }) => h("div.turn", { "data-role": role }, message(parts));
const said = (turn) => h("article.said", { "data-role": turn.role, "aria-label": turn.role }, bubble(turn), messageActions(turn));

// Stay at the end while the log grows, unless the reader has scrolled up.
function stickToEnd(log, content, signal) {
  let top = 0;
  log.isStuck = true;
  log.onscroll = () => {
    const atEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
    if (atEnd || log.scrollTop < top) log.isStuck = atEnd;
    top = log.scrollTop;
  };
  const watcher = new ResizeObserver(() => log.isStuck && (log.scrollTop = log.scrollHeight));
  for (const each of [log, content]) watcher.observe(each);
  signal.addEventListener("abort", () => watcher.disconnect());
}

export async function chat(live, file, name, signal) {
  const card = live.card(name), turns = h("div.stack");
  const log = h("div.log", { role: "log", "aria-label": "Messages", tabindex: 0 }, turns);
  const box = composer({ compose: "chat", placeholder: `Message ${name}` });
  let outbox = []; // sent, and not yet in the node's own conversation

  // A second try has the same id, so a message whose reply got lost makes one run.
  async function deliver(item) {
    item.problem = null;
    render();
    await live.act(item.detail).catch((error) => (item.problem = error.message));
    render();
  }

  const pending = ({ id, parts, problem }) => {
    const item = outbox.find(({ detail }) => detail.trace_id === id);
    const drop = () => render((outbox = outbox.filter((other) => other !== item)));
    return h("article.said", { "data-role": "user", "aria-label": "user" }, bubble({ role: "user", parts }),
      problem && [refusal(`Not sent. ${problem}`), h("div.actions", null, button("Send again", () => deliver(item)), button("Discard", drop))]);
  };

  function render() {
    const view = live.views[name];
    if (!view) return;
    const { conversation, state, parts } = view;
    const statusOf = ({ detail }) => live.bar.runs.find((run) => run.id === detail.trace_id)?.status;
    // A node without memory shows the message that its result answers.
    const isShown = (item) => (view.run === item.detail.trace_id ? !conversation || conversation.at(-1)?.role !== "user" && state === "queued" : [undefined, ...UNDER_WAY].includes(statusOf(item)));
    outbox = outbox.filter(isShown);
    const entryOf = ({ detail, parts, problem }) => [detail.trace_id, pending, { id: detail.trace_id, parts, problem: view.run === detail.trace_id ? null : problem }];
    const isCurrent = ({ detail }) => detail.trace_id === view.run;
    const isAtRest = conversation && ["idle", "done", "stale"].includes(state);
    box.update({ compose: "chat", placeholder: view.task?.actions.includes("follow_up") ? "Follow up with a note" : `Message ${name}` });
    card.view = { ...view, conversation: [], compose: null, parts: conversation ? [] : parts, actions: view.actions.filter((action) => !conversation || ["stop", "retry"].includes(action)) };
    sync(turns, [
      ...(conversation ?? []).map((turn) => [turn.id, said, { ...turn, name }]),
      isAtRest && !conversation.length && !outbox.length && ["none", empty, `No messages yet. Say something to ${name}.`],
      ...outbox.filter(isCurrent).map(entryOf),
      !isAtRest && ["card", keep, card],
      ...(isAtRest && conversation.length ? view.notices : []).map((text) => [text, notice, text]),
      !conversation && parts.length > 0 && ["result", messageActions, { name, parts }],
      // What this node's result waits for further on, such as its approval.
      ...requestEntries({ requests: live.bar.requests.filter(({ id, run }) => run === view.run && !view.requests.some((own) => own.id === id)) }),
      ...outbox.filter((item) => !isCurrent(item)).map(entryOf),
    ]);
  }

  turns.addEventListener("act", ({ detail }) => live.act(detail).catch(complain));
  live.addEventListener("change", render);
  render();
  const flow = await flowNote(live.id, name, file, signal);
  box.addEventListener("act", ({ detail }) => {
    const files = detail.files.map((each) => ({ type: "resource", resource: { kind: "file", name: each.name } }));
    const item = { detail: { ...detail, node: name, only: flow.isKept(), trace_id: newId() }, parts: [{ type: "text", text: detail.text }, ...files] };
    outbox.push(item);
    log.isStuck = true;
    deliver(item);
  });
  stickToEnd(log, turns, signal);
  return h("section.chat", { "aria-label": "Chat" }, log, flow, box);
}
