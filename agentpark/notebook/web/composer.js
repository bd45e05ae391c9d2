// The box for text and files on a trigger or a chat.
import { act, refusal } from "./chrome.js";
import { h, icon, sync, updating } from "./dom.js";
import { submitOnEnter } from "./request.js";

const MAX_MB = 20;

function encode(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, mime: file.type, data: reader.result.split(";base64,")[1] ?? "" });
    reader.onerror = () => reject(new Error(`${file.name} could not be read. Remove it and attach it again.`));
    reader.readAsDataURL(file);
  });
}

export function composer(options) {
  const chat = options.compose === "chat";
  let files = [], draft = "", sent = null, reading = false;
  const field = h("textarea", { rows: 1, "aria-label": chat ? "Message" : "Input" });
  const picker = h("input", { type: "file", multiple: true, hidden: true });
  const chips = h("div.chips");
  const problem = h("div.problem");
  const title = `Attach files (up to ${MAX_MB} MB in all)`;
  const attach = h("button.quiet", { type: "button", title, "aria-label": "Attach files", onclick: () => picker.click() }, icon("attach"));
  const submit = h("button.primary", { type: "button", onclick: (event) => event.detail < 2 && send() }, icon("send"), "Send");
  const element = h("div.composer", null, chips, h("div.entry", null, field, attach, submit), problem, picker);

  function show(next, complaint) {
    files = next;
    const remove = (file) => h("button.quiet", {
      type: "button",
      "aria-label": `Remove ${file.name}`,
      onclick: () => { show(files.filter((other) => other !== file)); field.focus(); },
    }, icon("close"));
    chips.replaceChildren(...files.map((file) => h("span.file", null, icon("file"), h("span", null, file.name), remove(file))));
    sync(problem, [complaint && [0, refusal, complaint]]);
  }

  function add(more, event) {
    if (!more.length) return;
    event?.preventDefault();
    const all = [...files, ...more];
    if (all.reduce((sum, file) => sum + file.size, 0) <= MAX_MB * 2 ** 20) return show(all);
    show(files, `${[...more].map((file) => file.name).join(", ")} would pass the limit of ${MAX_MB} MB a message. Attach less.`);
  }

  async function send() {
    const text = field.value, attached = files;
    if (reading || (chat && !text.trim() && !attached.length)) return;
    reading = true;
    try {
      const encoded = attached.length ? await Promise.all(attached.map(encode)) : [];
      if (chat) {
        sent = { text, attached };
        if (field.value === text) field.value = "";
        show(files.filter((file) => !attached.includes(file)));
      }
      act(element, { action: "send", text, files: encoded });
    } catch (error) {
      show(files, error.message);
    }
    reading = false;
  }

  submitOnEnter(field, send);
  picker.onchange = () => { add(picker.files); picker.value = ""; };
  field.onpaste = (event) => event.clipboardData.types.includes("text/plain") || add(event.clipboardData.files, event);
  element.ondragover = (event) => { if (event.dataTransfer.types.includes("Files")) event.preventDefault(); };
  element.ondrop = (event) => add(event.dataTransfer.files, event);

  return updating(element, (next) => {
    field.placeholder = next.placeholder ?? (chat ? "Send a message" : "Text for this run");
    if (field.value === draft && draft !== (next.draft ?? "")) field.value = next.draft ?? "";
    if (field.value === (next.draft ?? "")) draft = field.value;
    if (sent && next.refusal) {
      // A refused message comes back.
      field.value = [sent.text, field.value].filter(Boolean).join("\n");
      show([...sent.attached, ...files]);
    }
    if (next.refusal || next.turn !== options.turn) sent = null;
    options = next;
  }, options);
}
