// The text that a node's steps are streaming: one block for each path and channel.
import { fold, h, keep, sync } from "./dom.js";
import { CHUNK, Flow } from "./flow.js";

const MAX_BLOCKS = 40;
const PAIRS = /[\ud800-\udbff][\udc00-\udfff]/g;
const keyOf = ({ path = "", channel }) => `${channel || "text"} ${path}`;

// Offsets count code points and strings count UTF-16 units. Returns how many units stayed.
function splice(buffer, { offset = buffer.points, text }) {
  let end = buffer.text.length;
  for (let extra = buffer.points - offset; extra > 0 && end > 0; extra--) {
    end -= buffer.text.codePointAt(end - 2) > 0xffff ? 2 : 1;
  }
  buffer.text = buffer.text.slice(0, end) + text;
  buffer.points = offset + text.length - (text.match(PAIRS)?.length ?? 0);
  return end;
}

export class Streams {
  element = h("div.streams");
  #blocks = new Map();
  #seed = "";

  get size() {
    return this.#blocks.size;
  }

  apply(event, view) {
    const block = this.#block(event, view);
    const same = splice(block, event);
    block.flow.set(block.text, same);
  }

  // A view's events may be older than those already applied, and must not take text back.
  seed(view) {
    const signature = JSON.stringify(view.streams ?? []);
    if (signature === this.#seed) return;
    this.#seed = signature;
    const seeds = new Map();
    for (const event of view.streams ?? []) {
      if (!seeds.has(keyOf(event))) seeds.set(keyOf(event), { ...event, text: "", points: 0 });
      splice(seeds.get(keyOf(event)), event);
    }
    for (const seed of [...seeds.values()].slice(-MAX_BLOCKS)) {
      const block = this.#block(seed, view);
      if (block.points >= seed.points && block.text.includes(seed.text)) continue;
      Object.assign(block, { text: seed.text, points: seed.points });
      block.flow.set(seed.text);
    }
  }

  // The long reply already on the page, if `text` is its final form.
  flowOf(text) {
    const flows = [...this.#blocks.values()].map((block) => block.flow);
    return flows.find((flow) => !flow.plain && flow.text.length > CHUNK && text.startsWith(flow.text));
  }

  clear() {
    if (this.size) this.element.replaceChildren();
    this.#blocks.clear();
    this.#seed = "";
  }

  #block(event, view) {
    const key = keyOf(event);
    if (this.#blocks.has(key)) return this.#blocks.get(key);
    const { path = "", channel } = event;
    const plain = channel === "stderr" || channel === "log" || /^console_?command/i.test(view?.type);
    const flow = new Flow({ plain, live: true });
    const step = path.startsWith(`${view?.name}/`) ? path.slice(view.name.length + 1) : path === view?.name ? "" : path;
    const label = [!/^turn(\[\d+\])?$/.test(step) && step, channel === "stderr" && "stderr"].filter(Boolean).join(" · ");
    const thinking = fold(() => ["Thinking", h("span.brief", null, label)], () => [[0, keep, flow.element]]);
    const element = h("div.stream", { "data-channel": channel || "text" });
    if (channel === "thinking") sync(element, [[0, thinking]]);
    else element.append(label ? h("div.label", null, label) : "", flow.element);
    this.element.append(element);
    this.#blocks.set(key, { element, flow, text: "", points: 0 });
    if (this.size > MAX_BLOCKS) {
      const [[oldest, block]] = this.#blocks;
      block.element.remove();
      this.#blocks.delete(oldest);
    }
    return this.#blocks.get(key);
  }
}
