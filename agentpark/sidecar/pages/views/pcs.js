// This PC and its remotes.
import { api, path, pc, post, remove } from "../api.js";
import { h } from "../kit.js";
import { ask, button, chip, confirm, field, heading, input, list, refreshing, row } from "../ui.js";

const local = true;

function remoteRow({ id, name, url }, again) {
  const isHere = id === "default", isChosen = id === (pc ?? "default");
  const forget = () =>
    confirm(`Remove ${name}?`, "This PC forgets its address and token. Nothing changes over there.", "Remove", async () => {
      await remove(path`/remotes/${id}`, { local });
      await (isChosen ? location.assign("/") : again());
    });
  const health = h("span");
  // Whether it answers, and takes its token.
  if (!isHere) api("/system", { on: id }).then(() => chip("online", "done"), (error) => h("p.cause", null, error.message)).then((said) => health.append(said));
  return row(name, [url, " ", health],
    isChosen ? chip("chosen", "done") : h("a.button", { href: isHere ? "/" : `/?pc=${encodeURIComponent(id)}`, "aria-label": `Switch to ${name}` }, "Switch"),
    !isHere && button(`Remove ${name}`, forget, { icon: "trash", bare: true }));
}

export default async function pcs() {
  const rows = await refreshing(async (again) => list((await api("/remotes", { local })).remotes.map((remote) => remoteRow(remote, again))));
  const add = () =>
    ask("Add a PC", [
      field("Address", input("address", { required: true, placeholder: "192.168.1.5:8788", inputmode: "url" })),
      field("Token", input("token", { type: "password", required: true }), "Run agentpark token on that PC. It is stored here, and never shown."),
      field("Name", input("name", { placeholder: "Optional" })),
    ], "Add", (body) => post("/remotes", body, { local }).then(rows.again));
  return h("div.page", null, heading("PCs", { about: "Work on another AgentPark from here." }, button("Add a PC", add, { icon: "plus" })), rows);
}
