// A unified diff, one coloured line at a time.
import { count, fold, h, paged } from "./dom.js";

const KINDS = { "+": "added", "-": "removed", "@": "hunk" };

function filesOf(text) {
  const files = [];
  for (const line of text.split("\n")) {
    if (line.startsWith("diff --git ")) files.push({ name: line.replace(/^.*? "?b\//, ""), lines: [], inBody: false });
    const file = files.at(-1);
    if (file && line.startsWith("@@")) file.inBody = true;
    if (file?.inBody) file.lines.push({ line, kind: KINDS[line[0]] });
    else if (file && !/^(diff|index|---|\+\+\+) /.test(line)) file.lines.push({ line, kind: "hunk" });
  }
  return files;
}

const row = ({ line, kind }) => h("div.line", { "data-kind": kind }, line || " ");
const rows = paged(400, (lines) => lines.map((line, i) => [i, row, line]));
const tally = (lines, kind) => lines.filter((line) => line.kind === kind).length;
const fileFold = fold(
  ({ name, lines }) => [h("span.name", null, name), h("span.brief", null, `+${tally(lines, "added")} −${tally(lines, "removed")}`)],
  ({ lines }) => [[0, rows, lines]],
);

function file({ open, ...value }) {
  const details = fileFold(value);
  details.open = open;
  delete details.update; // a changed file is drawn anew
  return details;
}

const fileList = paged(50, (files) => files.map((value, i) => [i, file, { ...value, open: i < 5 }]));

export function diff({ name, text }) {
  const files = filesOf(text);
  const title = `${name}: ${files.length ? `${count(files.length, "file")} changed` : "no changes"}`;
  return h("div.diff", { role: "group", "aria-label": name }, h("div.label", null, title), fileList(files));
}
