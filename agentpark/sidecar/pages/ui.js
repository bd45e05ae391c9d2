// Small pieces that every view uses.
import { ICONS, h, icon, refusal } from "./kit.js";

Object.assign(ICONS, {
  graph: "M2 6.5h3v3H2zM11 2.5h3v3h-3zM11 10.5h3v3h-3zM5 8h3M11 4H8v8h3",
  inbox: "M2 9l2-6h8l2 6v4H2zM2 9h3.5l1 1.5h3l1-1.5H14",
  apps: "M2.5 2.5h4.5V7H2.5zM9 2.5h4.5V7H9zM2.5 9h4.5v4.5H2.5zM9 9h4.5v4.5H9z",
  folder: "M2 3.5h4L7.5 5H14v7.5H2z",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9M10.5 10.5l3 3",
  settings: "M2 4.5h7M12 4.5h2M2 11.5h2M7 11.5h7M10.5 3a1.5 1.5 0 1 0 0 3 1.5 1.5 0 0 0 0-3M5.5 10a1.5 1.5 0 1 0 0 3 1.5 1.5 0 0 0 0-3",
  pc: "M2 3h12v8H2zM5.5 13.5h5M8 11v2.5",
  back: "M10 3L5 8l5 5",
  plus: "M8 3v10M3 8h10",
  trash: "M3 4.5h10M6.5 4.5v-2h3v2M4.5 4.5l.5 9h6l.5-9",
  copy: "M5.5 5.5h8v8h-8zM10.5 5.5v-3h-8v8h3",
  save: "M8 2.5v8M4.5 7L8 10.5 11.5 7M3 13.5h10",
  edit: "M2.5 13.5l.7-3L11 2.7l2.3 2.3-7.8 7.8z",
  open: "M7 3.5H3v9.5h9.5V9M9.5 2.5h4v4M13.5 2.5L7.5 8.5",
  power: "M8 2v6M5 4a5 5 0 1 0 6 0",
});

export function toast(text, { bad = false } = {}) {
  const element = h(bad ? "p.toast.bad" : "p.toast", { role: bad ? "alert" : "status", onclick: () => element.remove() }, text);
  document.querySelector(".toasts").replaceChildren(element);
  setTimeout(() => element.remove(), bad ? 10_000 : 3000);
}

export const complain = (error) => toast(error.message, { bad: true });

// A button whose work may take time or be refused. It takes no second click meanwhile, and keeps the focus.
export function button(label, work, { icon: picture, kind = "", bare = false, name = bare ? label : null } = {}) {
  const element = h("button", { type: "button", class: bare ? "quiet" : kind, "aria-label": name, title: name }, picture && icon(picture), !bare && label);
  element.onclick = () => busy(element, work).catch(complain);
  return element;
}

async function busy(element, work) {
  if (element.ariaBusy === "true") return;
  element.ariaBusy = "true";
  try {
    await work();
  } finally {
    element.ariaBusy = "false";
  }
}

// `submit` gets the named fields' values. If it throws, the reason is shown and the input stays.
export function form(fields, label, submit, ...others) {
  const problem = h("div.problem");
  const send = h("button.primary", null, label);
  const element = h("form.form", null, fields, h("div.submit", null, problem, h("div.actions", null, send, others)));
  element.onsubmit = (event) => {
    event.preventDefault();
    problem.replaceChildren();
    busy(send, () => submit(Object.fromEntries(new FormData(element)))).catch((error) => problem.replaceChildren(refusal(error.message)));
  };
  return element;
}

let fieldCount = 0;
export function field(label, control, hint) {
  control.id = `field-${++fieldCount}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  return h("div.field", null, h("label", { for: control.id }, label), control, hint && h("p.hint", { id: `${control.id}-hint` }, hint));
}

export const input = (name, attributes) => h("input", { type: "text", name, autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });

// Each option is a value, or [value, label].
export const select = (name, options, attributes) =>
  h("select", { name, ...attributes }, options.map((option) => h("option", { value: [option].flat()[0] }, [option].flat().at(-1))));

// `content(close)` makes the inside. Resolves with what `close` is given, or undefined if it is dismissed.
export function dialog(title, content) {
  return new Promise((resolve) => {
    const element = h("dialog", { "aria-label": title });
    const close = (value) => {
      resolve(value);
      element.close();
    };
    element.onclose = () => {
      resolve();
      element.remove();
    };
    element.append(h("h2", null, title), content(close), button("Close", () => close(), { icon: "close", bare: true }));
    document.body.append(element);
    element.showModal();
  });
}

// A form in a dialog, which stays open if `submit` is refused. Resolves with true once it went through.
export const ask = (title, fields, label, submit) =>
  dialog(title, (close) => form(fields, label, async (values) => close((await submit(values), true)), button("Cancel", () => close())));

export const confirm = (title, text, label, work) => ask(title, h("p", null, text), label, work);

export async function copy(text) {
  if (navigator.clipboard) await navigator.clipboard.writeText(text);
  else {
    // Plain HTTP has no clipboard API.
    document.addEventListener("copy", (event) => (event.clipboardData.setData("text/plain", text), event.preventDefault()), { once: true });
    if (!document.execCommand("copy")) throw new Error("This browser refused to copy. Select the text and copy it.");
  }
  toast("Copied");
}

export function download(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// `back` is [href, label].
export const heading = (title, { back, about } = {}, ...actions) =>
  h("div.heading", null,
    back && h("a.button.quiet.back", { href: back[0], "aria-label": `Back to ${back[1]}`, title: `Back to ${back[1]}` }, icon("back")),
    h("div.titles", null, h("h1", null, title), about && h("p.hint", null, about)),
    h("div.actions", null, actions));

// Each link is { href, label, current, wide }.
export const tabs = (name, links) =>
  h("nav.tabs", { "aria-label": name }, links.map(({ href, label, current, wide }) => h(wide ? "a.wide" : "a", { href, "aria-current": current && "page" }, label)));

const words = (title, about) => h("span.words", null, h("strong", null, title), about && h("span.hint", null, about));
export const row = (title, about, ...end) => h("div.item", null, words(title, about), h("span.actions", null, end));
export const linkRow = (href, title, about, ...end) => h("a.item", { href }, words(title, about), end, icon("chevron"));
export const empty = (text, ...actions) => h("div.empty", null, h("p", null, text), actions);
export const list = (rows, ifNone) => (rows.length ? h("div.list", null, rows) : empty(ifNone));
export const section = (title, ...children) => h("section.stack", null, h("h2", null, title), children);
export const chip = (text, state = "idle") => h("span.badge.chip", { "data-state": state }, text);

// An element that shows what `make(again)` gives, and makes it anew at each call of `again`.
export async function refreshing(make) {
  const element = h("div.stack");
  let latest = 0;
  element.again = async () => {
    const own = ++latest;
    const content = await make(element.again);
    if (own === latest) element.replaceChildren(...[content].flat().filter(Boolean));
  };
  await element.again();
  return element;
}
