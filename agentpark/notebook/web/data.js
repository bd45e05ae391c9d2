// A JSON value as a table or a tree. Only what is looked at is built.
import { count, fold, group, h, paged } from "./dom.js";

const ROWS = 20;
const MAX_COLUMNS = 12;
const SHORT = 200;
const isBranch = (value) => value !== null && typeof value === "object";
const isRecord = (value) => isBranch(value) && !Array.isArray(value);

function leaf(value) {
  const text = typeof value === "string" ? value || '""' : JSON.stringify(value);
  const element = h(`span.value.${value === null ? "null" : typeof value}`, null, text.slice(0, SHORT));
  let shown = SHORT;
  const more = h("button.more", { type: "button" }, "… show more");
  more.onclick = () => {
    more.before(text.slice(shown, (shown += 20_000)));
    if (shown >= text.length) more.remove();
  };
  if (text.length > SHORT) element.append(more);
  return element;
}

const size = (value) => (Array.isArray(value) ? count(value.length, "item") : count(Object.keys(value).length, "key"));
const pair = ([key, value]) => h("div.pair", null, h("span.key", null, key), leaf(value));
const branch = fold(
  ([key, value]) => [h("span.key", null, key), h("span.brief", null, size(value))],
  ([, value]) => [[0, data, value]],
);
const opens = (value) => isBranch(value) && Object.keys(value).length > 0;
const tree = paged(ROWS, (pairs) => pairs.map((entry) => [entry[0], opens(entry[1]) ? branch : pair, entry]));

const columnsOf = (rows) => [...new Set(rows.flatMap(Object.keys))];

function grid(rows) {
  const columns = columnsOf(rows);
  const numeric = columns.map((name) => rows.every((row) => row[name] == null || typeof row[name] === "number"));
  const line = (tag, content) =>
    h("tr", null, columns.map((name, i) => h(tag, { "data-align": numeric[i] && "right" }, content(name))));
  const body = rows.map((row) => line("td", (name) => Object.hasOwn(row, name) && leaf(row[name])));
  return h("div.table", null, h("table", null, h("thead", null, line("th", (name) => name)), h("tbody", null, body)));
}

const table = paged(ROWS, (rows) => [[0, grid, rows]]);

export const data = group("div.data", (value) => {
  if (!opens(value)) return [[0, leaf, value]];
  const tabular = Array.isArray(value) && value.every((row) => isRecord(row) && opens(row));
  return [tabular && columnsOf(value).length <= MAX_COLUMNS ? [0, table, value] : [0, tree, Object.entries(value)]];
});
