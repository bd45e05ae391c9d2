// Markdown as DOM nodes, built from marked's tokens. No HTML is ever parsed, and nothing is loaded.
import { lexer } from "./vendor/marked.js";
import { h, link } from "./dom.js";

const MAX_DEPTH = 24;
const TAGS = { paragraph: "p", blockquote: "blockquote", strong: "strong", em: "em", del: "del", list_item: "li" };
const decoder = document.createElement("textarea");

function decode(text) {
  return text.replace(/&#?\w{1,32};/g, (entity) => {
    decoder.innerHTML = entity;
    return decoder.value;
  });
}

function table(token, depth) {
  const row = (tag, cells) =>
    h("tr", null, cells.map((cell) => h(tag, { "data-align": cell.align }, nodes(cell.tokens, depth))));
  const body = h("tbody", null, token.rows.map((cells) => row("td", cells)));
  return h("div.table", null, h("table", null, h("thead", null, row("th", token.header)), body));
}

function node(token, depth) {
  const inner = () => nodes(token.tokens, depth);
  if (TAGS[token.type]) return h(TAGS[token.type], null, inner());
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "text":
      return token.tokens ? h("span", null, inner()) : decode(token.raw);
    case "escape":
      return token.text;
    case "heading":
      return h(`h${token.depth}`, null, inner());
    case "code":
      return h("pre", null, h("code", null, token.text));
    case "codespan":
      return h("code", null, token.text);
    case "list":
      return h(token.ordered ? "ol" : "ul", { start: token.ordered && token.start }, nodes(token.items, depth));
    case "checkbox":
      return h("input", { type: "checkbox", disabled: true, checked: token.checked });
    case "table":
      return table(token, depth);
    case "link":
      return link(token.raw.startsWith("[") ? decode(token.href) : token.href, inner());
    case "image":
      return link(decode(token.href), `Image: ${token.text || token.href}`);
    case "br":
    case "hr":
      return h(token.type);
    default:
      return token.block ? h("p.raw", null, token.raw.trimEnd()) : token.raw;
  }
}

const nodes = (tokens, depth) => tokens.map((token) => (depth < MAX_DEPTH ? node(token, depth + 1) : token.raw));

export function markdown(source) {
  try {
    return nodes(lexer(source, { gfm: true, breaks: true }), 0);
  } catch {
    return h("p.raw", null, source); // nested deeper than the stack allows
  }
}
