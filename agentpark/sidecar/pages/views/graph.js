// One graph: its run bar, its triggers and its nodes. Wide screens show cards, and phones a list.
import { api, path, pc, post } from "../api.js";
import { graphHeading } from "../graphs.js";
import { badge, duration, group, h, icon, keep, moment, refusal, sync, updating } from "../kit.js";
import { LiveGraph, textOf } from "../live.js";
import { GraphFile, addNode } from "../node-settings.js";
import { park } from "../park.js";
import { href } from "../router.js";
import { button, chip, copy, empty, linkRow, row } from "../ui.js";

const PHONE = matchMedia("(max-width: 760px)");
const PAGE = 60;
const ASKED_HERE = 2;
const MARKDOWN = /\*\*|`|^#+ /gm;

const inboxLink = (more) => h("div.list", null, linkRow("#/inbox", `${more} more in the inbox`));
const mendLink = () => h("div.actions", null, h("a.button", { href: "#/files?path=workspaces" }, icon("folder"), "Show the graphs' files"));

function triggers(live) {
  const { id: graph, signal } = live, element = h("section.stack", { "aria-label": "Triggers" });
  const send = async (action) => show(await post(path`/graphs/${graph}/runner/${action}`));
  const refresh = () => api(path`/graphs/${graph}/runner/status`).then(show, () => {}); // the shell reports a lost connection
  const control = (node, action) => post(path`/nodes/instances/${node}/control`, { action }, { query: { graph_id: graph } }).then(refresh);

  function switchRow(value) {
    const toggle = button("", () => send(value ? "stop" : "start"));
    const line = row("Triggers", " ", toggle);
    return updating(line, (started) => {
      value = started;
      toggle.replaceChildren(icon("power"), started ? "Stop graph" : "Start graph");
      line.querySelector(".hint").textContent = started ? "Started. They stay armed after a restart." : "Clocks, webhooks and events fire only once it is started.";
    }, value);
  }

  function triggerRow(trigger) {
    const toggle = button("", () => control(trigger.node, trigger.state === "armed" ? "stop" : "start"));
    const copyAddress = async () => {
      const hook = await api(path`/graphs/${graph}/nodes/${trigger.node}/webhook`);
      await copy(pc ? hook.url : location.origin + hook.path);
    };
    const address = trigger.type_id === "webhook_node" && button("Copy address", copyAddress, { icon: "copy", bare: true });
    const state = h("span"), line = row(trigger.node, " ", state, address, toggle);
    return updating(line, (next) => {
      const { node, next: at, remaining, fired, count, missed } = (trigger = next), isArmed = trigger.state === "armed";
      const facts = [at && `Next ${moment(at)}, in ${duration(remaining, true)}`, `fired ${fired}${count ? ` of ${count}` : ""}`, missed && `${missed} missed`];
      line.querySelector(".hint").textContent = facts.filter(Boolean).join(" · ");
      state.replaceChildren(chip(trigger.state, isArmed ? "done" : "idle"));
      toggle.textContent = isArmed ? "Pause" : "Arm";
      toggle.ariaLabel = `${toggle.textContent} ${node}`;
    }, trigger);
  }

  const rows = group("div.list", ({ started, triggers }) => [["", switchRow, started], ...triggers.map((each) => [each.node, triggerRow, each])]);
  let status = { triggers: [] };
  function show(next) {
    status = next;
    const canStart = live.names.some((name) => live.views[name].compose === "trigger" && live.views[name].type !== "Trigger");
    sync(element, [(canStart || status.started) && ["rows", rows, status], status.error && ["error", refusal, status.error]]);
  }
  live.addEventListener("change", () => show(status));
  const timer = setInterval(() => status.triggers.some((trigger) => trigger.next) && !document.hidden && refresh(), 2000);
  signal.addEventListener("abort", () => clearInterval(timer));
  park.addEventListener("change", refresh, { signal });
  return refresh().then(() => element);
}

export default async function graphView({ params: { graph }, signal }) {
  const live = new LiveGraph(graph, signal), armed = triggers(live);
  const bar = live.wired(h("agentpark-run-bar")), top = h("div.stack"), nodes = h("div");
  const linkTo = (name) => href`/graphs/${graph}/nodes/${name}`;
  let shown = PAGE;
  const more = button("Show more nodes", () => render((shown += PAGE)));

  const nodeRow = ({ name, type, state, last }) => linkRow(linkTo(name), name, [type, last].filter(Boolean).join(" · "), badge(state));
  const nodeCard = (name) =>
    h("div.node-card", null, live.card(name), h("a.button.quiet", { href: linkTo(name), "aria-label": `Open ${name}`, title: "Chat, settings and files" }, icon("chevron")));

  function entry(name) {
    const view = live.views[name], { type, state, error, parts } = view;
    if (PHONE.matches) return [name, nodeRow, { name, type, state, last: (error?.message ?? textOf(parts)).slice(0, 120).replace(MARKDOWN, "") }];
    live.card(name).view = { ...view, conversation: [], requests: [], compose: view.conversation ? null : view.compose, placeholder: view.task && "Follow up with a note" };
    return [name, nodeCard, name];
  }

  function render() {
    const waiting = live.bar?.requests ?? [];
    const requests = waiting.filter(({ kind }, index) => index < ASKED_HERE || kind === "pause");
    bar.view = live.bar && { ...live.bar, requests, graph: live.bar.picked ? "Past run" : "Latest run" };
    sync(top, [
      live.error && ["error", refusal, live.error],
      live.error && ["mend", mendLink, null],
      live.bar && ["bar", keep, bar],
      waiting.length > requests.length && ["more", inboxLink, waiting.length - requests.length],
    ]);
    listed.hidden = !live.bar;
    nodes.className = !live.names.length ? "" : PHONE.matches ? "list" : "stack";
    sync(nodes, [
      ...live.names.slice(0, shown).map(entry),
      live.names.length > shown && ["/more", keep, more],
      live.bar && !live.names.length && ["/none", empty, "No nodes yet. Add a Trigger, then an Agent that takes its input from it."],
    ]);
  }

  live.addEventListener("change", render);
  PHONE.addEventListener("change", render, { signal });
  const add = button("Add node", async () => addNode(await GraphFile.read(graph)), { icon: "plus" });
  const listed = h("section.stack", { "aria-label": "Nodes", hidden: true }, h("div.bar-row", null, h("h2.titles", null, "Nodes"), add), nodes);
  return h("div.page", null, graphHeading(graph), top, await armed, listed);
}
