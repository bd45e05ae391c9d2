// Draws a diagram's boxes and wires, and keeps the elements of those that have not changed.
import { h, svg, sync } from "../kit.js";
import { LINE_HEIGHT, boxElement, insideTop, place, slotLabel } from "./boxes.js";

export const wireKey = ({ source, port, target, slot }) => JSON.stringify([source, port, target, slot]);
export const wireLabel = ({ source, port, target, slot }) => `${source}${port && ` (${port})`} to ${target}${slot ? ` (${slotLabel(slot)})` : ""}`;

export function curve([[x, y], ...rest]) {
  let path = `M${x} ${y}`;
  for (const [toX, toY] of rest) {
    const pull = toX >= x ? (toX - x) / 2 : 60;
    path += `C${x + pull} ${y} ${toX - pull} ${toY} ${toX} ${toY}`;
    [x, y] = [toX, toY];
  }
  return path;
}

function wireElement(wire) {
  const attributes = { class: "wire", "data-source": wire.source, "data-port": wire.port, "data-target": wire.target, "data-slot": wire.slot };
  return svg("g", attributes, svg("path", { class: "grip" }), svg("path", { class: "stroke" }), svg("title", null, wireLabel(wire)));
}

export class Scene {
  boxes = new Map(); // elements by id, each with its `box`
  wires = new Map(); // elements by key, each with its `wire`
  #lines = svg("svg", { class: "wires", "aria-hidden": "true" });
  #holder = h("div");
  element = h("div.scene", null, this.#lines, this.#holder);

  // `prefix` names the open boxes around it, as "outer/".
  constructor(prefix = "") {
    this.prefix = prefix;
  }

  draw(diagram) {
    const giving = new Set(diagram.wires.filter((wire) => !wire.port).map((wire) => wire.source));
    const fed = new Set(diagram.wires.filter((wire) => !wire.slot).map((wire) => wire.target));
    this.boxes = new Map(diagram.boxes.map((box) => [box.id, this.#box(box, { isInner: !!this.prefix, isResultUsed: giving.has(box.id), isFed: fed.has(box.id) })]));
    this.wires = new Map(diagram.wires.map((wire) => [wireKey(wire), this.#wire(wire)]));
    for (const [parent, elements] of [[this.#holder, this.boxes], [this.#lines, this.wires]]) {
      sync(parent, [...elements.values()].map((element) => [element, (element.make ??= () => element)]));
    }
  }

  #box(box, use) {
    const { x, y, width, height, line, children, ...looks } = box, signature = JSON.stringify([looks, use, !!children]);
    const old = this.boxes.get(box.id), element = old?.signature === signature ? old : boxElement(box, use);
    Object.assign(place(element, box), { box, signature, path: this.prefix + box.id });
    if (box.is_open) {
      element.inside ??= new Scene(`${element.path}/`);
      element.inside.draw(children);
      element.append(place(element.inside.element, { x: 0, y: insideTop(box), height: box.height - insideTop(box) - LINE_HEIGHT }));
    }
    return element;
  }

  #wire(wire) {
    const element = this.wires.get(wireKey(wire)) ?? wireElement(wire), d = curve(wire.points);
    if (element.d !== d) for (const path of element.querySelectorAll("path")) path.setAttribute("d", d);
    return Object.assign(element, { wire, d });
  }
}
