// The park's files, and those in its nodes' working paths.
import { api, post, remove, url } from "../api.js";
import { count, h, icon, notice, refusal } from "../kit.js";
import { ask, button, confirm, dialog, field, form, heading, input, list, refreshing, toast } from "../ui.js";

const PICTURE = /\.(png|jpe?g|gif|webp|avif)$/i;
const size = (bytes) => (bytes < 1000 ? `${bytes} B` : bytes < 1e6 ? `${Math.round(bytes / 1000)} kB` : `${(bytes / 1e6).toFixed(1)} MB`);

async function open({ name, path }, again) {
  const raw = url("/api/files/raw", { query: { path } });
  const save = h("a.button", { href: raw, download: name }, icon("save"), "Download");
  const shown = (content) => dialog(name, () => h("div.stack", null, content, h("div.actions", null, save)));
  if (PICTURE.test(name)) return shown(h("img", { src: raw, alt: name }));
  const file = await api("/files/read", { query: { path } }).catch((error) => ({ error }));
  if (file.error) return shown(notice(file.error.message));
  const text = h("textarea.code", { spellcheck: "false" }, file.content);
  const lineEnd = file.content.includes("\r\n") ? "\r\n" : "\n"; // a textarea gives back only \n
  return dialog(name, (close) => form(field("Content", text), "Save", async () => {
    await post("/files/write", { path, content: text.value.replaceAll("\n", lineEnd), version: file.version });
    close(toast("Saved"));
    await again();
  }, save));
}

export async function filePane(start) {
  let place = start;
  const inside = (name) => `${place || "."}/${name}`;
  const visit = async (path) => {
    place = path;
    await pane.again();
    pane.querySelector("button")?.focus();
  };

  function entryRow(entry, again) {
    const { name, path, kind } = entry, isFolder = kind === "folder";
    const rename = () =>
      ask(`Rename ${name}`, field("New name", input("name", { value: name, required: true })), "Rename",
        (values) => post("/files/rename", { path, new_path: inside(values.name) }).then(again));
    const discard = () =>
      confirm(`Delete ${name}?`, isFolder ? "Only an empty folder can be deleted." : "It moves to memories/trash.", "Delete", () => remove("/files", { query: { path } }).then(again));
    return h("div.item.tight", null,
      button(h("span.name", null, name), () => (isFolder ? visit(path) : open(entry, again)), { icon: kind, kind: "entry-name" }),
      !isFolder && h("span.hint", null, size(entry.size)),
      button(`Rename ${name}`, rename, { icon: "edit", bare: true }), button(`Delete ${name}`, discard, { icon: "trash", bare: true }));
  }

  const pane = await refreshing(async (again) => {
    const folder = await api("/files", { query: { path: place } }).catch((error) => ({ error, path: place, parent: "", files: [] }));
    const create = () =>
      ask("New file", field("Name", input("name", { required: true })), "Create", async ({ name }) => {
        const isTaken = await api("/files/read", { query: { path: inside(name) } }).then(() => true, (error) => error.status !== 404);
        if (isTaken) throw new Error(`${name} exists already, or cannot be used. Choose another name.`);
        await post("/files/write", { path: inside(name), content: "" }).then(again);
      });
    return [
      h("div.bar-row", null,
        folder.parent != null && button("Parent folder", () => visit(folder.parent), { icon: "back", bare: true }),
        h("span.crumbs", null, h("code", null, ["", "."].includes(folder.path) ? "The park" : folder.path)),
        button("Refresh", again, { icon: "stale", bare: true }), button("New file", create, { icon: "plus", bare: true })),
      folder.error ? refusal(folder.error.message) : list(folder.files.map((entry) => entryRow(entry, again)), "This folder is empty."),
      folder.more > 0 && notice(`${count(folder.more, "more entry", "more entries")} not listed.`),
    ];
  });
  return pane;
}

export default async ({ query }) => h("div.page", null, heading("Files"), await filePane(query.get("path") ?? ""));
