// Shows a run on the scene: each node's state, cost and line of output, and the wires that fired.
import { cost } from "../kit.js";
import { textOf } from "../live.js";
import { showState } from "./boxes.js";

const LINE = 160; // characters; more than any box shows
const SETTLED = ["done", "skipped", "failed", "cancelled"];
const oneLine = (text) => text.replace(/\s+/g, " ").trim();
const firedOf = ({ state, ports = [] }) => (state === "done" ? ["", ...ports] : state === "failed" ? ["failed"] : []);

function lineOf({ state, parts, error, requests, progress }) {
  if (state === "waiting") return requests?.[0]?.question ?? "";
  if (state === "running") return progress?.total ? `${progress.done} of ${progress.total}` : "";
  return oneLine((error?.message ?? textOf(parts)).slice(0, LINE));
}

// A node in a body has a step for each pass. The one that is running stands for them all, or else the last.
function innerStates(steps, isSettled) {
  return (name) => {
    const named = (path) => path.split("/").findIndex((part) => part.replace(/\[\d+\]$/, "") === name.replace(/\[\d+\]$/, ""));
    const within = steps.map((step) => [step, named(step.path)]).filter(([, at]) => at >= 0)
      .map(([step, at]) => ({ ...step, path: step.path.split("/").slice(at + 1).join("/") }));
    const own = within.filter((step) => !step.path), step = own.find(({ state }) => state === "running") ?? own.at(-1);
    const state = step?.state ?? (isSettled ? "skipped" : "idle");
    return { state, line: oneLine((step?.error || step?.text || "").slice(0, LINE)), fired: firedOf({ state }), steps: within.filter((each) => each.path), isInner: true };
  };
}

function paint(scene, stateOf) {
  const states = new Map();
  for (const [id, element] of scene.boxes) {
    if (!element.parts) continue;
    const state = states.set(id, stateOf(id)).get(id);
    showState(element, state);
    if (element.inside) paint(element.inside, innerStates(state.steps ?? [], state.state === "skipped"));
  }
  for (const element of scene.wires.values()) {
    const { source, port, target } = element.wire, from = states.get(source), into = states.get(target)?.state;
    // The journal has no ports for plain cells and inner steps, so those wires go by where they lead.
    const hasFired = from && !(from.isInner && port) ? from.fired.includes(port) : ["running", "waiting", "done", "failed"].includes(into);
    const flow = hasFired ? (into === "running" ? "flowing" : "fired") : SETTLED.includes(from?.state ?? into) ? "unfired" : "idle";
    if (element.dataset.flow !== flow) element.dataset.flow = flow;
  }
}

// Gives the function that paints again, for after the scene has been drawn anew.
export function showRuns(scene, live) {
  const streams = new Map(); // the end of what each running node has said
  const carded = new Set();

  function stateOf(name) {
    const view = live.views[name] ?? { state: "idle" }, { state, usage, steps } = view;
    const streamed = state === "running" && streams.get(name)?.tail;
    return { state, steps, cost: cost(usage).replace("cost unknown", "$?"), line: streamed ? oneLine(streamed) : lineOf(view), fired: firedOf(view), why: view.stale?.reason };
  }

  live.addEventListener("text", ({ detail: event }) => {
    const { node, path, channel, offset, text } = event, key = `${path} ${channel}`, last = streams.get(node);
    // Its card is made now, so that it has the reply from the start.
    if (!carded.has(node)) Object.assign(live.card(node), { view: live.views[node] }).stream(event);
    carded.add(node);
    streams.set(node, { key, tail: ((last?.key === key && offset ? last.tail : "") + text).slice(-LINE) });
    const element = scene.boxes.get(node);
    if (element?.parts) showState(element, stateOf(node));
  });
  live.addEventListener("change", () => {
    for (const name of streams.keys()) {
      if (live.views[name] && !live.card(name).isConnected) live.card(name).view = live.views[name];
      if (live.views[name]?.state !== "running") streams.delete(name);
    }
    paint(scene, stateOf);
  });
  return () => paint(scene, stateOf);
}
