// Installed packs, and the libraries that offer more.
import { api, path, post, remove } from "../api.js";
import { count, h, notice } from "../kit.js";
import { ask, button, chip, complain, confirm, field, heading, input, list, refreshing, row, section, toast } from "../ui.js";
import { offer, previewOf } from "./preview.js";
import { makePack, saveAgent } from "./share.js";

const about = ({ version, kind, description }) => [version, kind, description].filter(Boolean).join(" · ");

async function uploaded(file) {
  const body = new FormData();
  body.append("files", file);
  return (await post("/files/upload", body)).files[0].path;
}

function installedRow(pack, again) {
  async function upgrade() {
    const { preview } = await post(path`/packs/${pack.name}/newer`);
    if (!preview) toast(`${pack.name} is up to date.`);
    else if (await offer(preview)) await again();
  }
  const discard = () =>
    confirm(`Remove ${pack.name}?`, "Its files go, except those that you edited or another pack uses.", "Remove", async () => {
      const { kept } = await remove(path`/packs/${pack.name}`);
      toast(kept.length ? `Removed. Kept: ${kept.join(", ")}` : "Removed");
      await again();
    });
  return row(pack.name, about(pack), pack.edited.length > 0 && chip(`${count(pack.edited.length, "file")} edited`),
    button("Upgrade", upgrade, { name: `Upgrade ${pack.name}` }), button(`Remove ${pack.name}`, discard, { icon: "trash", bare: true }));
}

export default async function library() {
  const again = () => Promise.all([installed.again(), offered.again()]);
  const look = async (pack) => (await offer(pack)) && again();
  const query = h("input", { type: "search", "aria-label": "Search the libraries", placeholder: "Search the libraries", oninput: () => offered.again().catch(complain) });

  async function install() {
    let pack;
    const fields = [
      field("A pack's file", h("input", { type: "file", name: "file", accept: ".agentpack,.zip" })),
      field("Or where it is", input("source"), "A URL, a git repository, or a path on the PC."),
    ];
    const read = async ({ file, source }) => {
      if (!file.name && !source.trim()) throw new Error("Choose a file, or say where the pack is.");
      pack = await previewOf(file.name ? await uploaded(file) : source);
    };
    if (await ask("Install a pack", fields, "Look at it", read)) await look(pack);
  }
  const addLibrary = () =>
    ask("Add a library", field("Folder or git repository", input("place", { required: true }), "It holds .agentpack files."), "Add", (body) => post("/libraries", body).then(again));

  const installed = await refreshing(async () => list((await api("/packs")).packs.map((pack) => installedRow(pack, again)), "No pack is installed."));
  const offered = await refreshing(async () => {
    const { packs, libraries, problems } = await api("/libraries", { query: { query: query.value } });
    query.hidden = !libraries.length;
    const packRow = (pack) =>
      row(pack.name, about(pack), pack.installed && !pack.is_newer ? chip("installed", "done")
        : button(pack.installed ? "Upgrade" : "Install", async () => look(await previewOf(pack.source)), { name: `Install ${pack.name} ${pack.version}` }));
    const libraryRow = (place) =>
      row(h("code", null, place), null,
        button(`Refresh ${place}`, () => post("/libraries", { place }).then(again), { icon: "stale", bare: true }),
        button(`Forget ${place}`, () => remove("/libraries", { query: { place } }).then(again), { icon: "trash", bare: true }));
    return [
      list(packs.map(packRow), libraries.length ? "No pack was found." : "Add a folder or git repository of packs to browse it here."),
      ...problems.map((problem) => notice(problem)),
      section("Libraries", libraries.length > 0 && list(libraries.map(libraryRow)), h("div.actions", null, button("Add a library", addLibrary, { icon: "plus" }))),
    ];
  });
  return h("div.page.library", null,
    heading("Library", { about: "Graphs, tools, skills and agents to hand on." },
      button("Save an agent", saveAgent), button("Make a pack", makePack), button("Install", install, { kind: "primary" })),
    section("Installed", installed), section("Available", query, offered));
}
