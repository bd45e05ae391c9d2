// One step in full.
import { api, path as escaped } from "../api.js";
import { badge, data, duration, fold, group, h, icon, keep, mark, message, moment, notice, number, paged, plain, refusal, sync, updating } from "../kit.js";
import { button, copy } from "../ui.js";
import { fork, retry } from "./dialogs.js";
import { facts, joined, latest, price, runLink, took, typeName } from "./shared.js";

const text = (tag) => (value) => h(tag, null, value);
const [title, label, cause, place, preformatted] = ["h3", "div.label", "p.cause", "p.place", "pre"].map(text);
const traceFold = fold(() => "Traceback", (trace) => [[0, preformatted, trace]]);
const block = group("section.step-block", ([name, entries]) => [["/title", title, name], ...entries.filter(Boolean).map(([key, kind, value]) => [key, MAKERS[kind], value])]);

export const failure = group("div.error", ({ message: words, file, line, step, trace }) => [
  ["cause", cause, words],
  (file || step) && ["place", place, joined(file && `${file.split(/[\\/]/).at(-1)}, line ${line}`, step && `in ${step}`)],
  trace && ["trace", traceFold, trace],
]);

const sentMessage = ({ role, text: words, parts }) => {
  const calls = parts.filter((part) => part.type === "tool_call"), files = parts.filter((part) => part.type === "resource");
  const said = parts.some((part) => ["text", "structured"].includes(part.type)) && words;
  return h("div.sent", null, label(role), said && plain(said),
    calls.map(({ name, args, result }) => plain(role === "tool" ? `${name} → ${result}` : `${name} ${JSON.stringify(args)}`)),
    files.map(({ resource }) => plain(`[${resource.kind}] ${resource.name || resource.uri.slice(0, 200)}`)));
};
const sentMessages = paged(20, (all) => all.map((each, i) => [i, sentMessage, each]));
const dataFold = fold(([name]) => name, ([, value]) => [[0, data, value]]);

function sent(request) {
  const { system, tools, options, messages, exact } = request;
  return [
    !exact && notice("Some of the history in this request has since been deleted or replaced, and is left out here."),
    system && sentMessage({ role: "system", text: system, parts: [{ type: "text" }] }),
    sentMessages(messages),
    tools.length > 0 && dataFold([`Tools offered (${tools.length})`, Object.fromEntries(tools.map(({ name, ...rest }) => [name, rest]))]),
    Object.keys(options).length > 0 && dataFold(["Options", options]),
    h("div.actions", null, button("Copy as JSON", () => copy(JSON.stringify(request, null, 2)), { icon: "copy" })),
  ].filter(Boolean);
}

// Read only when it is opened.
function requestFold({ run, path, isOpen }) {
  const body = h("div.folded");
  const read = () => api(escaped`/runs/${run}/model-request`, { query: { path } }).then(sent, (error) => [refusal(error.message)]);
  const ontoggle = async () => details.open && body.replaceChildren(...(await read()));
  const details = h("details.model-request", { open: isOpen, ontoggle }, h("summary", null, icon("chevron"), path.split("/").at(-1)), body);
  return details;
}

const toolCall = ({ path, name, args, status, brief }) =>
  h("button.tool-call", { type: "button", "data-step": path },
    mark(status), h("strong", null, name), h("span.brief", null, JSON.stringify(args)), brief && h("span.result", null, brief));
const logLine = ({ at, words }) => h("div.happened", null, h("span.time", null, at), h("span", null, words));
const MAKERS = {
  message, data, label, plain,
  requests: paged(25, (all) => all.map((each) => [each.path, requestFold, each])),
  calls: paged(25, (all) => all.map((each) => [each.path, toolCall, each])),
  log: paged(25, (all) => all.map((each, i) => [i, logLine, each])),
};

function figures(step) {
  const { usage, spans } = step;
  const waited = spans.filter(({ kind, end }) => kind === "waiting" && end).reduce((sum, { start, end }) => sum + end - start, 0);
  return facts([
    ["State", badge(step.status)],
    ["Started", step.started && h("span", { title: moment(step.started) }, new Date(step.started * 1000).toLocaleTimeString())],
    ["Took", took(step)],
    ["Waited", waited && duration(waited)],
    ["Tries", step.tries > 1 && number(step.tries)],
    ["Model", step.models.join(", ")],
    ["Tokens", usage.total_tokens && `${number(usage.input_tokens)} in · ${number(usage.output_tokens)} out`],
    ["Cost", price(usage)],
    ["Branch", step.task && joined(step.task.branch, step.task.status)],
  ]);
}

const reused = ({ run, path }) =>
  h("p.note", null, icon("info"), h("span", null, "This did not run again. It is taken from ", h("a", { href: runLink(run, path) }, `run ${run}`), "."));

function entriesOf(step, run) {
  const { path, inputs, outputs, settings, turns, tool_calls: calls, notices, streamed } = step;
  const section = (name, entries) => entries.length > 0 && [name, block, [name, entries]];
  return [
    ["figures", figures, { ...step, inputs: null, outputs: null, streamed: null }],
    step.reused_from && ["reused", reused, { run: step.reused_from, path }],
    step.error && ["error", failure, step.error],
    step.error && step.handled && ["handled", notice, "The graph or the agent dealt with this failure."],
    section("Input", inputs.flatMap((parts, i) => [inputs.length > 1 && [`${i} name`, "label", `Input ${i + 1}`], [i, "message", parts]])),
    section("Output", outputs.flatMap(({ port, parts }) => [port && [`${port} name`, "label", `Port ${port}`], [port, "message", parts]])),
    section("Streamed so far", Object.entries(streamed).flatMap(([channel, words]) => [[`${channel} name`, "label", channel], [channel, "plain", words]])),
    section("Tool calls", calls.length ? [[0, "calls", calls]] : []),
    section("Model request", turns.length && step.started ? [[0, "requests", turns.map((turn) => ({ run: run.id, path: turn, isOpen: turn === path }))]] : []),
    section("Notices", notices.length ? [[0, "log", notices.map(({ time, text: words }) => ({ at: `+${duration(time - run.created)}`, words }))]] : []),
    section("Settings", Object.keys(settings).length ? [[0, "data", settings]] : []),
  ];
}

export function stepPane(inspected) {
  const element = h("aside.step-pane", { tabindex: -1, "aria-label": "Step" });
  const close = button("Close step", () => inspected.select(null), { icon: "close", bare: true });

  function details(value) {
    const node = value.path.split("/")[0], body = h("div.stack");
    const actions = inspected.run.actions.includes("fork") && value.type !== "cell" && h("div.actions", null,
      button(node === value.path ? "Retry from here" : `Retry from ${node}`, () => retry(inspected, node), { icon: "stale" }),
      node === value.path && button("Fork with new input", () => fork(inspected, node), { icon: "graph" }));
    const head = h("div.step-head", null, h("div.titles", null, h("h2", null, value.path), h("p.hint", null, typeName(value.type))), close);
    return updating(h("div.stack", null, head, actions, body), (step) => sync(body, entriesOf(step, inspected.run)), value);
  }

  const refresh = latest(element, async () => {
    const path = inspected.selected;
    if (!path) return [];
    try {
      return [[path, details, await inspected.get("step", { path })]];
    } catch (error) {
      if (error.isOffline) throw error;
      return [["/close", keep, close], ["/refused", refusal, error.message]];
    }
  });
  element.onclick = ({ target }) => {
    const path = target.closest("[data-step]")?.dataset.step;
    if (path) inspected.select(path);
  };
  return { element, refresh };
}
