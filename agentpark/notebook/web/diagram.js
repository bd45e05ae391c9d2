// A graph in layers from left to right. It is laid out again only when its shape changes.
import { ICONS, h, svg, updating } from "./dom.js";

const LABELLED = { height: 28, gapX: 34, gapY: 10, rows: 6 };
const COMPACT = { height: 18, gapX: 12, gapY: 6, rows: 8 };
const MAX_LABELLED = 24;
const MAX_LABEL = 18;
const PAD = 8;
const KEYS = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };

// Each node goes one layer after its latest source.
function layersOf(names, edges) {
  const places = new Map(names.map((name) => [name, { name, layer: 0, sources: [], targets: [] }]));
  for (const { source, target } of edges) {
    places.get(target).sources.push(places.get(source));
    places.get(source).targets.push(places.get(target));
  }
  for (const place of places.values()) place.unmet = place.sources.length;
  const ready = [...places.values()].filter((place) => !place.unmet);
  for (const place of ready) {
    for (const target of place.targets) {
      target.layer = Math.max(target.layer, place.layer + 1);
      if (!--target.unmet) ready.push(target);
    }
  }
  const layers = [];
  for (const place of places.values()) (layers[place.layer] ??= []).push(place);
  return layers.filter(Boolean);
}

function layOut(names, edges) {
  const labelled = names.length <= MAX_LABELLED;
  const { height, gapX, gapY, rows } = labelled ? LABELLED : COMPACT;
  const layers = layersOf(names, edges);
  const tallest = Math.min(rows, Math.max(...layers.map((layer) => layer.length)));
  const pull = ({ sources }) => sources.reduce((sum, source) => sum + (source.y ?? 0), 0) / (sources.length || 1);
  const boxes = new Map();
  let x = PAD;
  for (const layer of layers) {
    layer.sort((a, b) => pull(a) - pull(b));
    const left = x;
    for (let first = 0; first < layer.length; first += rows) {
      const column = layer.slice(first, first + rows);
      const width = labelled ? 38 + 7.3 * Math.min(MAX_LABEL, Math.max(...column.map(({ name }) => name.length))) : height;
      const top = layer.length > rows ? 0 : (tallest - column.length) / 2;
      for (const [row, place] of column.entries()) {
        boxes.set(place.name, Object.assign(place, { x, y: PAD + (top + row) * (height + gapY), width, height, left }));
      }
      x += width + gapY;
    }
    for (const place of layer) place.right = x - gapY;
    x += gapX - gapY + (layer.length > rows ? 24 : 0);
    if (layers[layers.indexOf(layer) + 1]?.length > rows) x += 24;
  }
  return { boxes, labelled, width: x - gapX + PAD, height: 2 * PAD + tallest * (height + gapY) - gapY };
}

function curve(from, to) {
  const x1 = from.right, y1 = from.y + from.height / 2, x2 = to.left, y2 = to.y + to.height / 2;
  const start = `M${x1} ${y1}`; // a wrapped layer is joined at its sides, or its rows would look like chains
  if (to.layer - from.layer < 2) return `${start}C${(x1 + x2) / 2} ${y1} ${(x1 + x2) / 2} ${y2} ${x2} ${y2}`;
  // Pass under the nodes between, so as not to seem to end at one.
  const y = Math.max(y1, y2) + from.height / 2 + 5, bend = from.height * 0.7;
  return `${start}C${x1 + bend} ${y1} ${x1} ${y} ${x1 + bend} ${y}H${x2 - bend}C${x2} ${y} ${x2 - bend} ${y2} ${x2} ${y2}`;
}

function shape({ name, x, y, width, height }, labelled) {
  const label = name.length > MAX_LABEL ? `${name.slice(0, MAX_LABEL - 1)}…` : name;
  return svg("g", { class: "node", role: "button", tabindex: -1, "data-name": name, transform: `translate(${x} ${y})` },
    svg("title"),
    svg("rect", { width, height, rx: labelled ? 7 : 5 }),
    svg("path", { transform: labelled ? "translate(7 6)" : "translate(1 1)" }),
    labelled && svg("text", { x: 28, y: 18 }, label));
}

export const diagram = (onPick) => (value) => {
  const element = h("div.diagram");
  let signature, shapes, lines;

  function draw(names, edges) {
    const { boxes, labelled, width, height } = layOut(names, edges);
    shapes = new Map([...boxes].map(([name, box]) => [name, shape(box, labelled)]));
    lines = edges.map(({ source, target, port }) =>
      svg("path", { class: "edge", d: curve(boxes.get(source), boxes.get(target)) },
        svg("title", null, `${source}${port ? `.${port}` : ""} → ${target}`)));
    shapes.values().next().value.tabIndex = 0;
    element.replaceChildren(svg("svg", { width, height, role: "group", "aria-label": "Graph" }, lines, [...shapes.values()]));
  }

  element.onclick = ({ target }) => {
    const node = target.closest(".node");
    if (node) onPick(node.dataset.name);
  };
  element.onkeydown = (event) => {
    const all = [...shapes.values()], next = all[all.indexOf(event.target) + KEYS[event.key]];
    if (event.key === "Enter" || event.key === " ") element.onclick(event);
    else if (!next) return;
    else {
      event.target.tabIndex = -1;
      next.tabIndex = 0;
      next.focus();
    }
    event.preventDefault();
    event.stopPropagation();
  };

  return updating(element, ({ nodes, edges }) => {
    const states = new Map(nodes.map((node) => [node.name, node.state]));
    const known = edges.filter(({ source, target }) => states.has(source) && states.has(target));
    const next = JSON.stringify([[...states.keys()], known]);
    if (next !== signature) draw([...states.keys()], known);
    signature = next;
    for (const { name, type, state, hidden } of nodes) {
      const node = shapes.get(name), label = `${name} (${type}): ${state}`;
      node.classList.toggle("unseen", !!hidden);
      if (node.firstChild.textContent === label) continue;
      node.firstChild.textContent = label;
      node.dataset.state = state;
      node.children[2].setAttribute("d", ICONS[state] ?? ICONS.idle);
    }
    known.forEach(({ target }, i) => (lines[i].dataset.into = states.get(target)));
  }, value);
};
