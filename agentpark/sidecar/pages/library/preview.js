// What a pack holds, can do and needs, shown before it is installed.
import { post } from "../api.js";
import { h, notice, refusal } from "../kit.js";
import { button, dialog, field, form, section, select, toast } from "../ui.js";

const facts = (rows) => h("dl.pack-facts", null, rows.flatMap(([term, ...said]) => [h("dt", null, term), h("dd", null, said)]));

function file({ path, action, text }) {
  const line = [h("code", null, path), " ", h("span.hint", null, action)];
  return text ? h("details", null, h("summary", null, line), h("pre", { tabindex: 0 }, text)) : h("p", null, line);
}

function needs({ modes, secrets, requires }) {
  const need = (term, name, isMet, yes, no) => [term, h("code", null, name), " ", h(isMet ? "span.hint" : "span.lacking", null, isMet ? yes : no)];
  return [
    ...modes.map(({ name, use }) => need("mode", name, use, "you have it", "no provider has it")),
    ...secrets.map(({ name, is_set }) => need("secret", name, is_set, "set", "not set")),
    ...requires.map(({ name, is_met }) => need("Python", name, is_met, "installed", "missing: install it with pip")),
  ];
}

function provider({ name, modes, use, choices }) {
  if (!choices.length) return notice(`None of your providers can stand for ${name} (${modes.join(", ")}). Add one in Settings.`);
  const choice = select(name, choices);
  choice.value = use;
  return field(`Your provider for “${name}”`, choice);
}

// Resolves with true once it is installed.
export function offer(pack) {
  const needed = needs(pack);
  const shown = h("div.stack.pack", null,
    h("p.hint", null, [`A ${pack.kind}.`, pack.installed && `You have ${pack.installed}.`, pack.description].filter(Boolean).join(" ")),
    pack.conflicts.map(refusal),
    section("It holds", h("p.hint", null, "Choose a file to read it."), h("div.pack-files", null, pack.files.map(file))),
    section("It can",
      pack.powers.length > 0 && facts(pack.powers.map(({ power, what, where }) => [power, what, " ", h("span.hint", null, where)])),
      h("p.hint", null, "This list comes from reading its code. Installed code can do all that you can, so take only what you trust.")),
    needed.length > 0 && section("It needs", facts(needed)),
    pack.providers.map(provider),
    pack.stops.length > 0 && notice(`These started graphs will be stopped: ${pack.stops.join(", ")}.`));
  return dialog(`${pack.name} ${pack.version}`, (close) =>
    pack.conflicts.length ? shown : form(shown, "Install", async (providers) => {
      await post("/packs", { source: pack.asked ?? pack.source, digest: pack.digest, providers });
      toast(`Installed ${pack.name}. Nothing was started.`);
      close(true);
    }, button("Cancel", () => close())));
}

export const previewOf = async (source) => ({ ...(await post("/packs/preview", { source })), asked: source });
