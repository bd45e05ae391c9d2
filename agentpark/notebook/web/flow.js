// Text of any length that may still grow. It is cut into chunks of bounded size: finished ones are never parsed
// again, and what does not fit into one frame waits for the next.
import { following, h } from "./dom.js";
import { markdown } from "./markdown.js";

export const CHUNK = 4000;
const FRAME_MS = 6;
const CHUNKS_PER_FRAME = 4; // bounds layout too, which the clock here cannot see
const FENCE = /^ *(`{3,}(?=[^`]*$)|~{3,})/;
const NEW_BLOCK = /^(?![-*+]\s|\d+[.)]\s)\S/;
const TABLE_RULE = /^(?=.*\|)(?=.*-)[\s|:-]+$/;

// Where to end a chunk: before its last block or, if it is `full`, as late as possible.
// `carry` reopens the code block or table that the cut falls in.
function findCut(source, from, full) {
  let block = null, line = null, fence = "", header = "", previous = "x", at = 0;
  const lines = source.split("\n");
  for (const [index, text] of lines.entries()) {
    const whole = index < lines.length - 1;
    if (at > from) {
      if (!fence && !previous.trim() && (whole || text.length > 10) && NEW_BLOCK.test(text)) block = { at, carry: "" };
      if (fence || !line || !text.startsWith(" ")) line = { at, carry: fence ? `${fence}\n` : header };
    }
    if (!whole) break;
    const marker = FENCE.exec(text);
    if (!fence) fence = marker?.[0] ?? "";
    else if (marker?.[1].startsWith(fence.trim()) && text.trim() === marker[1]) fence = "";
    if (!text.trim()) header = "";
    else if (!fence && !header && TABLE_RULE.test(text)) header = `${previous}\n${text}\n`;
    previous = text;
    at += text.length + 1;
  }
  if (block || !full) return block;
  return line ?? { at: wordEnd(source, from), carry: fence && `${fence}\n` };
}

function wordEnd(source, from) {
  const space = source.lastIndexOf(" ");
  return space > from ? space + 1 : source.length - (/[\ud800-\udbff]/.test(source.at(-1)) ? 1 : 0);
}

const waiting = new Set();

function paint() {
  const deadline = performance.now() + FRAME_MS;
  const boxes = new Set([...waiting].map((flow) => flow.live && flow.element.closest(".scroll")).filter(Boolean));
  const work = () => {
    for (const flow of [...waiting]) {
      waiting.delete(flow);
      let left = CHUNKS_PER_FRAME, more;
      do more = flow.step();
      while (more && --left && performance.now() < deadline);
      if (more) waiting.add(flow);
      if (performance.now() >= deadline) break;
    }
  };
  [...boxes].reduce((change, box) => () => following(box, change), work)();
  scheduled = waiting.size > 0 && requestAnimationFrame(paint);
}

let scheduled = false;

export class Flow {
  text = "";
  #finished = [];
  #tail = null;

  constructor({ plain = false, live = false } = {}) {
    this.plain = plain;
    this.live = live;
    this.element = h(plain ? "div.console" : "div.prose");
  }

  // `same` is how much of the text is known to be unchanged.
  set(text, same = text.startsWith(this.text) ? this.text.length : 0) {
    this.text = text;
    while (this.#finished.at(-1)?.end > same) this.#finished.pop().element.remove();
    if (!this.live && !this.step()) return;
    waiting.add(this);
    scheduled ||= requestAnimationFrame(paint);
  }

  // Render one chunk, and say whether more is left.
  step() {
    const { end: start = 0, carry = "" } = this.#finished.at(-1) ?? {};
    const source = carry + this.text.slice(start, start + CHUNK);
    const full = this.text.length - start > CHUNK;
    let cut = null;
    if (!this.plain) cut = (full || this.live) && findCut(source, carry.length, full);
    else if (full) cut = { at: source.lastIndexOf("\n") + 1 || wordEnd(source, 0), carry: "" };
    const text = cut ? source.slice(0, cut.at) : source;
    const element = h(carry ? "div.chunk.continued" : "div.chunk", null, this.plain ? text : markdown(text));
    this.#tail?.remove();
    this.element.append(element);
    this.#tail = cut ? null : element;
    if (!cut) return false;
    this.#finished.push({ element, end: start + cut.at - carry.length, carry: cut.carry.length < CHUNK ? cut.carry : "" });
    return true;
  }
}
