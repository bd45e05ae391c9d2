// A box of the diagram as an element. Its measures are those of notebook/diagram.py.
import { h, icon } from "../kit.js";

const HEADER = 48, ROW = 18, CODE_LINES = 6;
export const LINE_HEIGHT = 28; // of the line of output, as in canvas.css
const EFFECTS = { paid: "Costs money", external: "Changes things outside the run" };
const BRANCHING = ["Approval", "Switch"]; // their own result passes on whichever way they decide

export const offsetOf = (names, name) => (names.includes(name) ? HEADER + ROW * (names.indexOf(name) + 0.3) : HEADER / 2);
export const insideTop = (box) => HEADER + ROW * Math.max(box.ports.length, box.inlets.length);
export const mainPort = (box) => (BRANCHING.includes(box.type) ? box.ports[0] : "");
export const slotLabel = (slot) => (typeof slot === "number" ? `input ${slot + 1}` : slot);

export function place(element, { x, y, width, height }) {
  const px = (value) => (value == null ? "" : `${value}px`);
  Object.assign(element.style, { left: px(x), top: px(y), width: px(width), height: px(height) });
  return element;
}

function portElement(side, name, top, isLive) {
  const isMain = name === "" || name === 0, label = isMain ? (side === "in" ? "input" : "result") : slotLabel(name);
  const title = name === "after" ? "Runs after that node, without taking its result" : label;
  const element = h(`span.port.${side}${isLive ? ".live" : ""}`, { "data-port": name, title }, !isMain && h("span", null, label));
  element.style.top = `${top}px`;
  return Object.assign(element, { port: name, side });
}

// `isInner` boxes are part of a body's code or of another graph, so they are only shown.
export function boxElement(box, { isInner, isResultUsed, isFed }) {
  const isNode = box.kind === "node", isLive = isNode && !isInner;
  const outlets = [...(isResultUsed || (isNode && !mainPort(box)) ? [""] : []), ...box.ports];
  const inlets = [...(isFed || (isNode && box.takes_input) ? [0] : []), ...box.inlets];
  const parts = isNode && { mark: h("span.mark"), cost: h("span.cost"), line: h("p.line") };
  const verb = box.is_open ? "Close" : "Open";
  const opener = box.children && h("button.quiet.opener", { tabindex: -1, "aria-label": `${verb} ${box.label}`, title: `${verb} (Space)`, "aria-expanded": String(box.is_open) }, icon("chevron"));
  const element = h(`div.box.${box.kind}-box`, { "data-id": box.id, role: "group", tabindex: !isInner && -1, "aria-label": !isNode && `Python cell ${box.label}` },
    h("div.head", null, opener, h("strong", { title: box.label }, box.label), isNode ? parts.mark : h("span.type", null, "Python")),
    isNode
      ? [h("div.sub", null, h("span.type", { title: EFFECTS[box.effect], "data-effect": box.effect }, box.type), parts.cost), parts.line]
      : h("pre", null, box.code.split("\n").map((line, n, all) => (n === CODE_LINES - 1 && all.length > CODE_LINES ? `${line} …` : line)).slice(0, CODE_LINES).join("\n")),
    inlets.map((slot) => portElement("in", slot, offsetOf(box.inlets, slot), isLive)),
    outlets.map((port) => portElement("out", port, offsetOf(box.ports, port), isLive)));
  return Object.assign(element, { parts });
}

export function showState(element, { state, cost = "", line = "", fired = [], why = "" }) {
  const { parts, box } = element, signature = JSON.stringify([state, cost, line, fired, why]);
  if (element.shown === signature) return;
  element.shown = signature;
  if (element.dataset.state !== state) {
    element.dataset.state = parts.mark.title = state;
    element.ariaLabel = `${box.label}, ${box.type}, ${state}`;
    parts.mark.replaceChildren(state === "idle" ? "" : icon(state));
  }
  parts.cost.textContent = cost;
  parts.line.replaceChildren(why && h("b", null, "Stale"), h("span", null, line || (state === "idle" ? "Not run yet" : why ? "" : state)));
  parts.line.title = why;
  parts.line.classList.toggle("has-text", !!line);
  for (const port of element.children) if (port.side === "out") port.classList.toggle("fired", fired.includes(port.port));
}
