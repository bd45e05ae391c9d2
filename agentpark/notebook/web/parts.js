// A message's parts, and the steps that led to it.
import { mark, notice, time } from "./chrome.js";
import { data } from "./data.js";
import { diff } from "./diff.js";
import { count, fold, group, h, icon, link, paged, safeUrl, updating } from "./dom.js";
import { Flow } from "./flow.js";

export function flowing(flow, text) {
  return updating(flow.element, (next) => flow.set(String(next)), text);
}

export const prose = (text) => flowing(new Flow(), text);
export const plain = (text) => flowing(new Flow({ plain: true }), text);

function resourceOf(part) {
  const { uri = "", kind, name } = part.resource;
  const given = part.url ?? part.resource.url;
  const url = safeUrl(given, ["http:", "https:", "blob:", "data:"]) ?? safeUrl(given, [location.protocol], location.href);
  const later = given?.startsWith("kernel:") ? given : null;
  return { kind, url, uri, later, name: name || uri.slice(0, 120) };
}

function picture({ url, name }) {
  const zoom = h("button.picture", { type: "button", title: name, "aria-pressed": "false" });
  zoom.onclick = () => zoom.setAttribute("aria-pressed", zoom.getAttribute("aria-pressed") !== "true");
  zoom.append(h("img", { loading: "lazy", referrerpolicy: "no-referrer", alt: name, src: url }));
  return h("figure", null, zoom, h("figcaption", null, download({ url, name }, name)));
}

const download = ({ url, name }, ...children) =>
  h("a", { href: url, download: name, target: "_blank", rel: "noopener noreferrer" }, children);

function player(resource) {
  const { kind, url, name } = resource;
  const media = h(kind, { src: url, controls: true, preload: "metadata", playsinline: true, "aria-label": name });
  return h("figure", null, media, h("figcaption", null, download(resource, name)));
}

function file(resource) {
  const { kind, url, uri, name } = resource;
  const content = [icon("file"), h("span", null, kind === "url" ? uri : name)];
  const element = url && kind !== "url" ? download(resource, content) : link(uri, content);
  element.className = "file";
  element.title = uri.slice(0, 300);
  return element;
}

async function fetchPieces(button, link) {
  const pieces = [];
  for (let offset = 0; ; ) {
    const { data, size, error } = await new Promise((resolve) =>
      button.dispatchEvent(new CustomEvent("file-piece", { detail: { link, offset, resolve }, bubbles: true, composed: true })),
    );
    if (error) throw new Error(error);
    pieces.push(await (await fetch(`data:;base64,${data}`)).blob());
    offset += pieces.at(-1).size;
    if (offset >= size) return new Blob(pieces, { type: "application/octet-stream" });
    button.textContent = `${Math.floor((100 * offset) / size)}%`;
  }
}

// A file too large to come with its card, which the notebook's kernel sends when it is wanted.
function large(resource) {
  const button = h("button", { type: "button", "aria-label": `Load ${resource.name}` }, "Load");
  const element = h("div", null, h("span.file", null, icon("file"), h("span", null, resource.name), button));
  button.onclick = async () => {
    button.disabled = true;
    try {
      const url = URL.createObjectURL(await fetchPieces(button, resource.later));
      const make = { image: picture, audio: player, video: player }[resource.kind] ?? file;
      element.replaceChildren(make({ ...resource, url }));
      if (make === file) element.firstChild.click();
    } catch (error) {
      element.replaceChildren(element.firstChild, failure(error));
      Object.assign(button, { disabled: false, textContent: "Load" });
    }
  };
  return element;
}

const gallery = group("div.gallery", (all) => [[0, pictures, all]]);
const pictures = paged(24, (all) => all.map((image, i) => [i, picture, image]));
const files = group("div.files", (all) => [[0, fileList, all]]);
const fileList = paged(24, (all) => all.map((resource, i) => [i, file, resource]));
const thinking = fold(() => "Thinking", (text) => [[0, prose, text]]);
const logFold = fold(() => "Log", (text) => [[0, plain, text]]);
const label = (text) => h("div.label", null, text);
const failure = (error) => h("p.cause", null, error.message ?? error);
const brief = (value) => (typeof value === "string" ? value : JSON.stringify(value)).slice(0, 160);
const hasArgs = (args) => args != null && Object.keys(args).length > 0;

function stepBody({ kind, args, text, error }) {
  const entries = [
    hasArgs(args) && ["args", data, args],
    hasArgs(args) && text && ["label", label, "Result"],
    text && ["text", kind === "tool" ? plain : prose, text],
    error && ["error", failure, error],
  ];
  return entries.some(Boolean) ? entries : [["none", label, "No output"]];
}

const step = fold((item) => {
  const hint = item.error?.message ?? item.error ?? (hasArgs(item.args) ? item.args : item.text);
  return [mark(item.state), h("span.name", null, item.title), h("span.brief", null, brief(hint || "")), time(item)];
}, stepBody);

const stepList = paged(25, (all) => all.map((item) => [item.path, item.steps ? pass : step, item]));
const URGENCY = ["running", "waiting", "unknown", "failed", "cancelled", "queued", "done"];

const pass = fold(
  ({ title, state, steps }) => {
    const last = steps.findLast((item) => item.error) ?? steps.findLast((item) => item.text);
    const hint = last ? brief(last.error?.message ?? (last.error || last.text)) : count(steps.length, "step");
    return [mark(state), h("span.name", null, title), h("span.brief", null, hint)];
  },
  ({ steps }) => [[0, stepList, steps]],
);

function byFirstSegment(steps) {
  const groups = new Map();
  for (const item of steps) {
    const [first, ...rest] = item.path.split("/");
    if (!groups.has(first)) groups.set(first, []);
    const tool = item.kind === "tool" && !item.path.includes(item.type) && item.type;
    groups.get(first).push({ ...item, title: tool || rest.join("/") || first });
  }
  return [...groups].map(([path, members]) => {
    const own = members.find((item) => item.path === path);
    if (own && members.length === 1) return own;
    const state = own?.state ?? URGENCY.find((name) => members.some((item) => item.state === name)) ?? members[0].state;
    return { path, title: /^\d+$/.test(path) ? `Pass ${path}` : path, state, steps: members };
  });
}

export const stepsFold = fold(
  ({ steps, more }) => {
    const tools = steps.filter((item) => item.kind === "tool").length;
    const failed = steps.filter((item) => item.state === "failed").length;
    const now = steps.findLast((item) => item.state === "running");
    const facts = [tools && count(tools, "tool call"), failed && `${failed} failed`, now && `running ${now.path}`];
    return [count(steps.length + more, "step"), h("span.brief", null, facts.filter(Boolean).join(" · "))];
  },
  ({ steps, more }) => [
    ["list", stepList, byFirstSegment(steps)],
    more > 0 && ["more", label, `${count(more, "more step")} not listed`],
  ],
);

const toolCalls = fold(
  (calls) => [count(calls.length, "tool call"), h("span.brief", null, [...new Set(calls.map((call) => call.title))].join(", "))],
  (calls) => [[0, stepList, calls]],
);

const callAsStep = ({ name, args, status, result }, path) =>
  ({ path, title: name, kind: "tool", args, text: result, state: status === "requested" ? "queued" : status });

// The entries that show these parts. `makeProse` builds the Markdown ones.
export function partEntries(parts, makeProse = prose) {
  const ofType = (type) => parts.filter((part) => part.type === type);
  const thought = ofType("meta").map((part) => part.meta?.thinking).filter(Boolean).join("\n\n");
  const log = ofType("meta").map((part) => part.meta?.log).filter(Boolean).join("\n");
  const calls = ofType("tool_call").map(callAsStep);
  const images = [], others = [], entries = [];
  for (const [i, part] of parts.entries()) {
    if (part.type === "text" && part.text) entries.push([i, part.plain ? plain : makeProse, part.text]);
    if (part.type === "diff") entries.push([i, diff, { name: part.name, text: part.text }]);
    if (part.type === "structured") entries.push(part.preview ? [i, plain, part.preview] : [i, data, part.data ?? null]);
    if (part.preview) entries.push([`cut ${i}`, notice, "This is the start of a value too large to show."]);
    else if (part.cut) entries.push([`cut ${i}`, notice, `${count(part.cut, "more character")} not shown.`]);
    if (part.type !== "resource") continue;
    const resource = resourceOf(part);
    if (resource.later) entries.push([i, large, resource]);
    else if (resource.url && resource.kind === "image") images.push(resource);
    else if (resource.url && ["audio", "video"].includes(resource.kind)) entries.push([i, player, resource]);
    else others.push(resource);
  }
  return [
    thought && ["thinking", thinking, thought],
    log && ["log", logFold, log],
    calls.length > 0 && ["calls", toolCalls, calls],
    ...entries,
    images.length > 0 && ["images", gallery, images],
    others.length > 0 && ["files", files, others],
  ].filter(Boolean);
}

export const message = group("div.parts", (parts) => partEntries(parts));
