// Dragging a new wire, from an outlet or backwards from an inlet.
import { svg } from "../kit.js";
import { mainPort, offsetOf } from "./boxes.js";
import { curve } from "./scene.js";

const LEAST_DRAG = 8;
const EDGE = 28, EDGE_STEP = 10; // near the frame's edge, the canvas moves on

// The ids that can be reached from one, with or against the wires.
function reachable(wires, id, from, to) {
  const next = Map.groupBy(wires, (wire) => wire[from]), found = new Set([id]);
  for (const each of found) for (const wire of next.get(each) ?? []) found.add(wire[to]);
  return found;
}

// Calls `connect({ source, port, target, slot })`, or `extend({ source, port })` for a wire that is let go in the open.
export function wiring(viewport, scene, { connect, extend }) {
  const { frame, world } = viewport, path = svg("path"), loose = svg("svg", { class: "wires loose" }, path);

  frame.addEventListener("pointerdown", (press) => {
    const handle = press.target.closest(".port.live");
    if (!handle || press.button) return;
    const { box } = handle.parentNode, isForward = handle.side === "out", drag = new AbortController();
    const start = isForward ? [box.x + box.width, box.y + offsetOf(box.ports, handle.port)] : [box.x, box.y + offsetOf(box.inlets, handle.port)];
    const wires = [...scene.wires.values()].map((element) => element.wire);
    const cyclic = isForward ? reachable(wires, box.id, "target", "source") : reachable(wires, box.id, "source", "target");
    let last = press, aimed;

    function aim(event) {
      const under = document.elementFromPoint(event.clientX, event.clientY), other = under?.closest(".world > .scene > * > .box");
      const port = under?.closest(`.port.live.${isForward ? "in" : "out"}`);
      return { other, port, isOpenGround: frame.contains(under) && !other };
    }

    function move(event) {
      const { other, port } = aim((last = event)), ends = [start, viewport.toWorld(event)];
      path.setAttribute("d", curve(isForward ? ends : ends.reverse()));
      aimed?.classList.remove("aimed");
      (aimed = port ?? other)?.classList.add("aimed");
    }

    const creep = setInterval(() => {
      const { left, right, top, bottom } = frame.getBoundingClientRect();
      const push = (at, low, high) => EDGE_STEP * ((at < low + EDGE) - (at > high - EDGE));
      const by = [push(last.clientX, left, right), push(last.clientY, top, bottom)];
      if (last !== press && by.some(Boolean)) move((viewport.pan(...by), last));
    }, 16);

    function end() {
      drag.abort();
      clearInterval(creep);
      loose.remove();
      aimed?.classList.remove("aimed");
      frame.classList.remove("wiring");
      for (const element of scene.boxes.values()) element.classList.remove("barred");
    }

    function drop(event) {
      const { other, port, isOpenGround } = aim(event);
      end();
      if (Math.hypot(event.clientX - press.clientX, event.clientY - press.clientY) < LEAST_DRAG) return;
      viewport.wasDragged = true;
      if (isOpenGround && isForward) extend({ source: box.id, port: handle.port });
      else if (other && other.box.id !== box.id) {
        connect(isForward
          ? { source: box.id, port: handle.port, target: other.box.id, slot: port?.port || null }
          : { source: other.box.id, port: port?.port ?? mainPort(other.box), target: box.id, slot: handle.port || null });
      }
    }

    for (const [id, element] of scene.boxes) element.classList.toggle("barred", id !== box.id && (cyclic.has(id) || !element.parts));
    frame.classList.add("wiring");
    world.append(loose);
    move(press);
    const { signal } = drag;
    addEventListener("pointermove", move, { signal });
    addEventListener("pointerup", drop, { signal });
    addEventListener("pointercancel", end, { signal });
    addEventListener("keydown", (event) => event.key === "Escape" && (end(), event.stopPropagation()), { signal, capture: true });
  });
}
