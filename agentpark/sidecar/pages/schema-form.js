// A form made from a JSON schema.
import { h, icon } from "./kit.js";
import { field, form, input, select } from "./ui.js";

const COMMON = ["retries", "timeout", "working_path", "idempotent", "skills", "plugins", "budget"];
const SHOWN = 6;
const PROSE = /prompt|text|question|instruction|command|task|^input /;

// What a value may be, besides null.
function kindsOf(property, schema) {
  const resolved = property.$ref ? schema.$defs[property.$ref.split("/").at(-1)] : property;
  return resolved.anyOf?.flatMap((each) => kindsOf(each, schema)) ?? (resolved.type === "null" ? [] : [resolved]);
}

function parseJson(text) {
  try {
    return JSON.parse(text);
  } catch {
    throw new Error('write it as JSON, such as {"key": "value"}.');
  }
}

// Each editor has a control, and turns a value into its text and back. An empty text means "not set".
function editorFor(key, property, schema, value, suggestions) {
  const kinds = kindsOf(property, schema), types = kinds.map((kind) => kind.type);
  const only = (...wanted) => kinds.length > 0 && types.every((type) => wanted.includes(type));
  const isText = (each) => typeof each === "string";
  const area = () => h("textarea", { rows: 1, name: key });
  const choices = suggestions ?? (only("boolean") ? [true, false] : kinds.every((kind) => kind.enum) && kinds.flatMap((kind) => kind.enum));
  if (choices.length) {
    const word = (each) => (each === true ? "Yes" : each === false ? "No" : String(each));
    const options = [...new Set([...choices, value ?? choices[0]])].map((each) => [JSON.stringify(each), word(each)]);
    const unset = property.default == null ? "Not set" : `Default (${word(property.default)})`;
    return { control: select(key, [["", unset], ...options]), show: JSON.stringify, read: JSON.parse };
  }
  if (kinds.every((kind) => kind.format === "python" || (!kind.type && !property.type && kinds.length === 1 && property.anyOf))) return null;
  if (only("integer", "number")) return { control: input(key, { type: "number", step: types.includes("number") ? "any" : 1 }), show: String, read: Number };
  const isList = only("array") && kinds.every((kind) => kindsOf(kind.items ?? {}, schema).some((item) => item.type === "string"));
  if (isList && (value == null || value.every?.(isText))) {
    const read = (text) => text.split("\n").map((line) => line.trim()).filter(Boolean);
    return { control: area(), show: (items) => items.join("\n"), read, note: "One on each line." };
  }
  if ((types.includes("string") || !types.some(Boolean)) && typeof (value ?? "") !== "object") {
    const isNumber = (text) => (types.includes("number") || types.includes("integer") || typeof value === "number") && /^-?\d+(\.\d+)?$/.test(text);
    const control = PROSE.test(key) || String(value).includes("\n") ? area() : input(key);
    return { control, show: String, read: (text) => (isNumber(text) ? Number(text) : text) };
  }
  return { control: area(), show: (each) => JSON.stringify(each, null, 2), read: parseJson, note: "As JSON." };
}

export const labelOf = (key) => (key[0].toUpperCase() + key.slice(1).replaceAll("_", " ")).replace(/\b(mcp|url|api)\b/gi, (word) => word.toUpperCase());

function entryFor(key, property, { schema, values = {}, expressions = {}, choices = {} }) {
  const label = property.label ?? labelOf(key);
  const editor = !(key in expressions) && editorFor(key, property, schema, values[key], choices[key]);
  if (!editor) {
    const code = h("textarea.code", { rows: 1, readonly: true, placeholder: "Not set" }, expressions[key]);
    return { key, element: field(label, code, "This is Python. Change it in the editor.") };
  }
  const { control, show, read, note } = editor;
  control.value = values[key] == null ? "" : show(values[key]);
  if (property.default != null && !control.options && String(property.default)) control.placeholder = show(property.default);
  const saved = control.value;
  return { key, label, control, read, saved, element: field(label, control, [property.description, note].filter(Boolean).join(" ")) };
}

const isChanged = ({ control, saved }) => control && control.value !== saved;

// options: { schema, values, expressions (code by key, shown read-only), choices (values to pick from, by key) }.
// `save(changes)` gets only what the person changed, with undefined for what they emptied; if it throws, the input stays.
// `element.update(options)` shows newer values, and keeps what the person has typed.
export function schemaForm(options, save) {
  let entries = [];
  const main = h("div.fields"), rest = h("div.fields");
  const more = h("details", null, h("summary", null, icon("chevron"), "More settings"), rest);

  function changes() {
    return Object.fromEntries(entries.filter(isChanged).map(({ key, label, control, read }) => {
      try {
        return [key, control.value === "" ? undefined : read(control.value)];
      } catch (error) {
        throw new Error(`${label}: ${error.message}`);
      }
    }));
  }

  const element = form([main, more], "Save", async () => {
    const sent = entries.filter(isChanged).map((entry) => [entry, entry.control.value]);
    await save(changes());
    for (const [entry, text] of sent) entry.saved = text;
  });

  element.update = (next) => {
    const { schema, values = {}, expressions = {} } = (options = { ...options, ...next });
    const focused = document.activeElement;
    const kept = new Map(entries.filter((entry) => isChanged(entry) || entry.control === focused).map((entry) => [entry.key, entry]));
    const properties = { ...Object.fromEntries(Object.keys(expressions).map((key) => [key, {}])), ...schema.properties };
    const own = Object.keys(schema.properties ?? {}).filter((key) => !COMMON.includes(key));
    const isMain = ({ key }) => key in values || key in expressions || schema.required?.includes(key) || own.slice(0, SHOWN).includes(key);
    entries = [...new Set([...own, ...Object.keys(properties)])].map((key) => kept.get(key) ?? entryFor(key, properties[key], options));
    main.replaceChildren(...entries.filter(isMain).map((entry) => entry.element));
    rest.replaceChildren(...entries.filter((entry) => !isMain(entry)).map((entry) => entry.element));
    more.hidden = !rest.firstChild;
    if (element.contains(focused)) focused.focus({ preventScroll: true });
  };
  element.isChanged = () => entries.some(isChanged);
  element.update(options);
  return element;
}
