// The canvas by keyboard.
import { h } from "../kit.js";
import { dialog } from "../ui.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const PAN_STEP = 80;

// Each is [how it is written, what it does, the action, the keys]. "Ctrl" is also ⌘.
const KEYS = [
  ["Arrows", "Select the next box that way"],
  ["Shift Arrows", "Pan"],
  ["+ −", "Zoom; so does Ctrl with the wheel"],
  ["0", "Fit the graph", "fit", "0"],
  ["Enter", "Go to the selected node's panel", "inspect", "enter"],
  ["Esc", "Back to the canvas, then select nothing", "dismiss", "escape"],
  ["A", "Add a node", "add", "a", "/"],
  ["N", "Add a node after the selected one", "extend", "n"],
  ["C", "Connect or disconnect", "wires", "c"],
  ["Space", "Open or close a Loop, Map or Subgraph", "toggle", " "],
  ["F2", "Rename", "rename", "f2"],
  ["Ctrl D", "Duplicate", "duplicate", "ctrl d"],
  ["Delete", "Delete the node or wire", "delete", "delete", "backspace"],
  ["Ctrl Z", "Undo", "undo", "ctrl z"],
  ["Ctrl Y", "Redo", "redo", "ctrl y", "ctrl shift z"],
  ["Ctrl Enter", "Run the graph", "run", "ctrl enter"],
  ["?", "Show these keys", "help", "?"],
];
const ACTIONS = new Map([["+", "zoomIn"], ["=", "zoomIn"], ["-", "zoomOut"], ...KEYS.flatMap(([, , action, ...keys]) => keys.map((key) => [key, action]))]);
const EVERYWHERE = ["undo", "redo", "dismiss", "run"]; // the others need the focus on the canvas itself

export const showKeys = () =>
  dialog("Keys of the canvas", () => h("dl.keys", null, KEYS.map(([keys, does]) => [h("dt", null, keys.split(" ").map((key) => h("kbd", null, key))), h("dd", null, does)])));

// The nearest box in a direction. Those that a wire joins to it come first.
export function neighbour({ boxes, wires }, from, [across, down]) {
  if (!from) return boxes[0];
  const joined = new Set(wires.flatMap(({ source, target }) => (source === from.id ? [target] : target === from.id ? [source] : [])));
  const distance = (box) => {
    const x = box.x - from.x, y = box.y - from.y, ahead = x * across + y * down, aside = Math.abs(x * down + y * across);
    return ahead > 0 ? ahead + 3 * aside - (across && joined.has(box.id) ? 1e6 : 0) : Infinity;
  };
  return boxes.reduce((best, box) => (distance(box) < distance(best) ? box : best), from);
}

// Gives what to do for a key press, if it is one of the canvas's.
export function actionFor(event, frame, actions) {
  const { key, target, shiftKey, altKey } = event, withCtrl = event.ctrlKey || event.metaKey, isOnCanvas = frame.contains(target) && !target.closest("button");
  if (altKey || target.closest("dialog") || (key !== "Escape" && target.closest("input, textarea, select, agentpark-card"))) return null;
  if (ARROWS[key] && isOnCanvas && !withCtrl) return () => (shiftKey ? actions.pan(...ARROWS[key].map((way) => -PAN_STEP * way)) : actions.step(ARROWS[key]));
  const name = ACTIONS.get(`${withCtrl ? `ctrl ${shiftKey ? "shift " : ""}` : ""}${key.toLowerCase()}`);
  if (event.repeat && !name?.startsWith("zoom")) return null;
  return name && (isOnCanvas || EVERYWHERE.includes(name)) ? actions[name] : null;
}
