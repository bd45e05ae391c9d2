// The form that answers a request for a person, on a card or in the run bar.
import { act, moment } from "./chrome.js";
import { group, h, icon, keep, sync, updating } from "./dom.js";
import { message } from "./parts.js";

const TITLES = { approval: "Approval needed", question: "Question", unknown: "Outcome unknown", pause: "Paused" };
const ICONS = { approve: "check", reject: "close", retry: "stale", skip: "skipped" };

const heading = ({ kind, node, expires }) =>
  h("div.asks", null,
    h("strong", null, TITLES[kind] ?? "Waiting for you"),
    node && h("span", null, node),
    expires && h("span", null, `expires ${moment(expires)}`));
const question = (text) => h("p.question", null, text);
const shown = group("div.subject.scroll", (parts) => [[0, message, parts]]);

// Enter submits and Shift+Enter breaks the line, except on touch keyboards, which have no Shift+Enter.
export function submitOnEnter(field, submit) {
  field.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || matchMedia("(pointer: coarse)").matches) return;
    event.preventDefault();
    submit();
  };
}

function requestForm(request) {
  const form = h("div.request", { role: "group" });
  const reply = h("textarea", { rows: 1, "aria-label": "Your answer", placeholder: "Your answer" });
  const editor = h("textarea", { rows: 5, "aria-label": "Edited text" });
  const comment = h("input", { type: "text", "aria-label": "Comment", placeholder: "Comment (optional)" });
  let original = null; // the editor's first value, which has its line ends normalised

  function answer(choice) {
    if (!request.choices?.length && !choice.trim()) return reply.focus();
    const edited = original !== null && editor.value !== original ? { text: editor.value } : {};
    act(form, { action: "answer", request: request.id, reply: choice, ...edited, comment: comment.value });
  }

  function edit() {
    editor.value = request.text;
    original = editor.value;
    form.update(request);
    editor.focus();
  }

  const button = (text, picture, onclick, primary) =>
    h(primary ? "button.primary" : "button", { type: "button", onclick }, picture && icon(picture), text);
  const choose = (choice, i) =>
    button(choice.charAt(0).toUpperCase() + choice.slice(1), ICONS[choice], () => answer(choice), !i && request.kind !== "unknown");
  const choices = ({ names, editable }) =>
    h("div.actions", null,
      names.length ? names.map(choose) : button("Answer", "send", () => answer(reply.value), true),
      editable && button("Edit text", null, edit));
  submitOnEnter(reply, () => answer(reply.value));

  return updating(form, (next) => {
    request = next;
    const { kind, node, expires, text, readonly } = request;
    const names = request.choices ?? [];
    const parts = request.parts?.length ? request.parts : text ? [{ type: "text", text }] : [];
    const rest = original === null ? parts : parts.filter((part) => part.type === "resource");
    // Editing a shortened text would pass on less than was there.
    const editable = kind === "approval" && !!text && original === null && !parts.some((part) => part.cut || part.preview);
    const repeats = parts.length === 1 && parts[0].text === request.question;
    form.setAttribute("aria-label", TITLES[kind] ?? "Request");
    sync(form, [
      ["heading", heading, { kind, node, expires }],
      request.question && ["question", question, request.question],
      rest.length > 0 && !repeats && ["subject", shown, rest],
      !readonly && original !== null && ["editor", keep, editor],
      !readonly && !names.length && ["reply", keep, reply],
      !readonly && kind === "approval" && ["comment", keep, comment],
      !readonly && ["choices", choices, { names, editable }],
    ]);
  }, request);
}

export const requestEntries = ({ requests, readonly, name }) =>
  (requests ?? []).map((request) => [
    `request ${request.id}`,
    requestForm,
    { ...request, readonly, node: request.node === name ? "" : request.node },
  ]);
