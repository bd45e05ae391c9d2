// The HTTP API of the chosen PC: this one, or a remote that this one passes requests on to.
export { escaped as path } from "./router.js";

export const pc = new URLSearchParams(location.search).get("pc");
export const connection = new EventTarget(); // "lost" and "back"

const SILENCE_MS = 40_000; // the server says something every 15 s
const RETRY_MS = 1500;

// `local` keeps a request on this PC, whichever is chosen, and `on` sends it to that remote.
export function url(path, { query = {}, local = false, on = local ? null : pc } = {}) {
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null));
  return `${on ? `/pcs/${encodeURIComponent(on)}` : ""}${path}${String(search) && `?${search}`}`;
}

async function request(path, { body, method = body ? "POST" : "GET", signal, ...place }) {
  const isJson = body && !(body instanceof FormData);
  const options = { method, signal, body: isJson ? JSON.stringify(body) : body, headers: isJson ? { "content-type": "application/json" } : {} };
  const response = await fetch(url(`/api${path}`, place), options).catch(() => {
    throw Object.assign(new Error("AgentPark does not answer. Check that it is running, and try again."), { isOffline: true });
  });
  if (response.ok) return response;
  if (response.status === 401 && (!pc || place.local)) location.assign(`/login?next=${encodeURIComponent(`/${location.search}${location.hash}`)}`);
  const { detail } = await response.json().catch(() => ({}));
  const message = typeof detail === "string" ? detail : `AgentPark refused that (${response.status}).`;
  throw Object.assign(new Error(message), { status: response.status, isOffline: response.status === 502 });
}

// api("/graphs"), api(path`/graphs/${id}`, { method, body, query }). A refusal throws, with `message` and `status`.
export const api = async (path, options = {}) => (await request(path, options)).json();
export const post = (path, body = {}, options = {}) => api(path, { ...options, body });
export const remove = (path, options = {}) => api(path, { ...options, method: "DELETE" });

// crypto.randomUUID is missing on plain HTTP.
export const newId = () => [...crypto.getRandomValues(new Uint32Array(3))].map((n) => n.toString(16).padStart(8, "0")).join("");

async function read(response, onEvent, onSign) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", chunk; !(chunk = await reader.read()).done; ) {
    onSign();
    const blocks = (rest + chunk.value).split("\n\n");
    rest = blocks.pop();
    for (const block of blocks) {
      const field = (name) => block.split("\n").find((line) => line.startsWith(`${name}: `))?.slice(name.length + 2);
      if (field("data")) onEvent(field("event") ?? "message", JSON.parse(field("data")));
    }
  }
}

// Call handlers[name](data) for each event of a stream that begins with a snapshot, until `signal` aborts.
// EventSource would not notice the dead connection that a phone wakes up with, nor say why it was refused.
// A hidden page lets go of its streams, since a browser allows six to one server.
export function follow(path, handlers, { signal, ...place } = {}) {
  let attempt, timer;
  const later = (delay) => {
    clearTimeout(timer);
    timer = setTimeout(connect, delay);
  };
  const deliver = (name, data) => {
    try {
      handlers[name]?.(data);
    } catch (error) {
      reportError(error);
    }
  };
  async function connect() {
    attempt?.abort();
    clearTimeout(timer);
    if (signal?.aborted || document.hidden) return;
    const own = (attempt = new AbortController());
    later(SILENCE_MS);
    try {
      const response = await request(path, { ...place, signal: own.signal });
      connection.dispatchEvent(new Event("back"));
      await read(response, deliver, () => later(SILENCE_MS));
    } catch (error) {
      if (own.signal.aborted) return;
      if (error.status < 500) deliver("refused", error);
      else connection.dispatchEvent(new Event("lost"));
    }
    if (!own.signal.aborted) later(RETRY_MS);
  }
  document.addEventListener("visibilitychange", connect, { signal });
  addEventListener("online", connect, { signal });
  signal?.addEventListener("abort", connect);
  connect();
}
