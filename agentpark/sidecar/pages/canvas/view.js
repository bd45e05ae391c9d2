// The canvas: a graph drawn from its notebook, with its run, and edited by changing that notebook.
import { graphHeading } from "../graphs.js";
import { ICONS, badge, buttons, group, h, refusal, spending, sync } from "../kit.js";
import { LiveGraph } from "../live.js";
import { button, complain } from "../ui.js";
import { mainPort, place } from "./boxes.js";
import { commands as commandsFor } from "./commands.js";
import { CanvasFile } from "./file.js";
import { actionFor, neighbour, showKeys } from "./keys.js";
import { Panel } from "./panel.js";
import { Scene, wireKey } from "./scene.js";
import { showRuns } from "./states.js";
import { Viewport } from "./viewport.js";
import { wiring } from "./wiring.js";

Object.assign(ICONS, {
  undo: "M5.5 3L2.5 6l3 3M2.5 6h7a3.5 3.5 0 0 1 0 7H7",
  redo: "M10.5 3l3 3-3 3M13.5 6h-7a3.5 3.5 0 0 0 0 7H9",
  minus: "M3 8h10",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  keyboard: "M1.5 4h13v8h-13zM5 9.7h6M4 6.5v.01M6.7 6.5v.01M9.3 6.5v.01M12 6.5v.01",
});

const ZOOM_STEP = 1.25;
const FEW_BOXES = 40, SMALLEST_START = 0.5; // such a graph opens at its start if the whole is too small to read
const attempt = async (work) => Promise.resolve().then(work).catch(complain);
const tool = (label, picture, work) => button(label, work, { icon: picture, bare: true });
const facts = (usage) => h("span.facts", null, spending(usage));
const runControls = group("div.run-controls", ({ usage, state, actions }) => [
  ["facts", facts, usage], ["state", badge, state], ["actions", buttons, { actions, primary: actions.includes("continue") ? "continue" : "run" }],
]);

export default async function canvasView({ params: { graph }, signal }) {
  const file = await CanvasFile.follow(graph, signal), live = new LiveGraph(graph, signal), scene = new Scene();
  const world = h("div.world.far", null, scene.element); // no text is laid out before the scale is known
  const frame = h("div.frame", { role: "application", tabindex: 0, "aria-label": "Canvas. Arrows select a node, and ? lists the keys." }, world);
  const viewport = new Viewport(frame, world, signal), paint = showRuns(scene, live);
  const commands = commandsFor(file, (id) => select({ id }));
  const panel = new Panel({ file, live, commands, signal, close: () => select({}) });
  let selection = {}; // { id } of a box, { key } of a wire, or neither
  let anchor; // the path of a box that is to stay where it is in the next layout

  const selectedBox = () => scene.boxes.get(selection.id)?.box;
  const onBox = (work) => () => selectedBox() && work(selectedBox());
  const toggle = (path) => file.toggle((anchor = path));
  const actions = {
    add: () => commands.add(),
    extend: onBox((box) => box.kind === "node" && commands.add({ source: box.id, port: mainPort(box) })),
    rename: onBox(({ id }) => commands.rename(id)),
    duplicate: onBox(({ id }) => commands.duplicate(id)),
    delete: () => (scene.wires.has(selection.key) ? commands.disconnect(scene.wires.get(selection.key).wire) : selection.id && commands.delete(selection.id)),
    toggle: onBox((box) => box.children && toggle(box.id)),
    inspect: () => panel.focus(),
    wires: () => panel.open("Wires").then(() => panel.focus()),
    dismiss: () => select(panel.element.contains(document.activeElement) ? selection : {}),
    step: (way) => file.diagram?.boxes.length && select({ id: neighbour(file.diagram, selectedBox(), way).id }),
    undo: () => file.undo(),
    redo: () => file.redo(),
    run: () => live.bar?.actions.includes("run") && live.act({ action: "run" }),
    pan: (across, down) => viewport.pan(across, down),
    zoomIn: () => viewport.zoom(ZOOM_STEP),
    zoomOut: () => viewport.zoom(1 / ZOOM_STEP),
    fit: () => viewport.fit(),
    help: showKeys,
  };

  const undo = tool("Undo", "undo", actions.undo), redo = tool("Redo", "redo", actions.redo), cut = tool("Disconnect", "close", actions.delete);
  const percent = button("100%", () => viewport.zoom(1 / viewport.scale), { kind: "quiet percent", name: "Actual size" });
  const run = runControls({ state: "idle", actions: [] }), problems = h("div.problems");
  const blank = h("div.blank", null, h("h2", null, "An empty graph"), h("p.hint", null, "Begin with a Trigger, then drag from its port to add what comes next."),
    button("Add the first node", actions.add, { icon: "plus", kind: "primary" }));
  cut.classList.add("cut");
  world.append(cut);

  function showSelection() {
    const box = scene.boxes.get(selection.id), line = scene.wires.get(selection.key);
    for (const element of scene.element.querySelectorAll(".selected")) element.classList.remove("selected");
    (box ?? line)?.classList.add("selected");
    cut.hidden = !line;
    if (line) place(cut, line.firstChild.getPointAtLength(line.firstChild.getTotalLength() / 2));
    panel.show(box?.box);
  }

  function keepInView(box) {
    if (viewport.isFitted) viewport.fit();
    if (box) viewport.reveal(box);
  }

  function select(next) {
    selection = next;
    showSelection();
    const element = scene.boxes.get(selection.id);
    keepInView(element?.box); // the panel has taken room, or given it back
    (element ?? frame).focus({ preventScroll: true });
  }

  function showProblems() {
    const failure = live.bar?.error && !Object.values(live.views).some((view) => view.error) && live.bar.error;
    sync(problems, [file.error && ["file", refusal, `${file.error} The canvas follows as soon as the file is saved.`], failure && ["run", refusal, failure]]);
  }

  function draw() {
    undo.disabled = !file.can_undo;
    redo.disabled = !file.can_redo;
    blank.hidden = file.diagram?.boxes.length !== 0;
    world.inert = !file.diagram; // the last drawing stays while the file is broken
    showProblems();
    if (!file.diagram) return;
    const held = anchor?.split("/")[0] ?? selection.id, was = scene.boxes.get(held)?.box, hadFocus = [frame, panel.element].some((part) => part.contains(document.activeElement));
    scene.draw(file.diagram);
    paint();
    showSelection();
    const now = scene.boxes.get(held)?.box;
    if (was && now && !viewport.isFitted) viewport.pan((was.x - now.x) * viewport.scale, (was.y - now.y) * viewport.scale);
    viewport.resize(file.diagram);
    const hasLostFocus = document.activeElement === document.body || document.activeElement.closest("[hidden]");
    if (hadFocus && hasLostFocus) (scene.boxes.get(selection.id) ?? frame).focus({ preventScroll: true });
    anchor = undefined;
  }

  frame.onclick = ({ target }) => {
    if (viewport.wasDragged || target.closest(".cut")) return;
    if (target.closest(".opener")) return attempt(() => toggle(target.closest(".box").path));
    const box = target.closest(".world > .scene > * > .box"), line = target.closest(".wire");
    select(box ? { id: box.box.id } : line ? { key: wireKey(line.wire) } : {});
  };
  frame.ondblclick = ({ target }) => target === frame && attempt(actions.add);
  wiring(viewport, scene, { connect: (wire) => attempt(() => commands.connect(wire)), extend: (from) => attempt(() => commands.add(from)) });
  run.addEventListener("act", ({ detail }) => live.act(detail).catch(complain));
  viewport.addEventListener("move", () => (percent.textContent = `${Math.round(100 * viewport.scale)}%`));
  live.addEventListener("change", () => {
    if (live.bar) run.update(live.bar);
    showProblems();
  });
  file.addEventListener("drawn", draw);
  addEventListener("resize", () => keepInView(selectedBox()), { signal });
  addEventListener("keydown", (event) => {
    const action = actionFor(event, frame, actions);
    if (!action) return;
    event.preventDefault();
    attempt(action);
  }, { signal });
  viewport.addEventListener("move", () => queueMicrotask(() => {
    const boxes = file.diagram?.boxes ?? [];
    if (viewport.scale < SMALLEST_START && boxes.length && boxes.length <= FEW_BOXES) viewport.reveal(boxes.reduce((a, b) => (b.x < a.x ? b : a)));
  }), { once: true });
  draw();

  return h("div.page.fill.canvas-page", null, graphHeading(graph),
    h("div.canvas", null,
      h("div.toolbar", null, button("Add node", actions.add, { icon: "plus" }), undo, redo, run),
      h("div.stage", null, frame, blank, problems,
        h("div.zoom", { role: "group", "aria-label": "View" },
          tool("Zoom out", "minus", actions.zoomOut), percent, tool("Zoom in", "plus", actions.zoomIn), tool("Fit", "fit", actions.fit), tool("Keys", "keyboard", showKeys))),
      panel.element));
}
