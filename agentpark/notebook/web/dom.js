// Building and updating DOM. Strings only ever become text nodes or attribute values.

function fill(element, attributes, children) {
  for (const name in attributes) {
    const value = attributes[name];
    if (typeof value === "function") element[name] = value;
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  for (const child of children.flat(3)) if (child) element.append(child);
  return element;
}

// h("p.note.warn", { title }, ...children)
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  return fill(element, attributes, children);
}

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Make the parent's children match the entries, each [key, make, value] or falsy. An unchanged child is left alone,
// and one with an `update` method is kept, which is how focus, typing, folds and scroll outlive a new view.
export function sync(parent, entries) {
  const before = parent.synced ?? new Map();
  const after = (parent.synced = new Map());
  for (const entry of entries) {
    if (!entry) continue;
    const [key, make, value] = entry;
    if (after.has(key)) continue;
    const signature = JSON.stringify(value);
    const old = before.get(key);
    let element = old?.make === make ? old.element : null;
    if (element && old.signature !== signature) {
      if (element.update) element.update(value);
      else element = null;
    }
    after.set(key, { element: element ?? make(value), make, signature });
  }
  for (const [key, { element }] of before) if (after.get(key)?.element !== element) element.remove();
  let next = parent.firstChild;
  for (const { element } of after.values()) {
    if (element === next) next = next.nextSibling;
    else parent.insertBefore(element, next);
  }
}

export function updating(element, update, value) {
  element.update = update;
  update(value);
  return element;
}

// The maker of an element whose children are the entries for its value.
export const group = (selector, entries, attributes) => (value) => {
  const element = h(selector, attributes);
  return updating(element, (next) => sync(element, entries(next)), value);
};

export const keep = (element) => element;

// The maker of a fold, whose body is built only while it is open.
export const fold = (head, entries) => (value) => {
  const summary = h("summary");
  const body = h("div.folded");
  const show = () => details.open && sync(body, entries(value));
  const details = h("details", { ontoggle: show }, summary, body);
  const update = (next) => {
    value = next;
    summary.replaceChildren();
    fill(summary, null, [icon("chevron"), head(value)]);
    show();
  };
  return updating(details, update, value);
};

// The maker of a list that shows `size` items, and as many more at each click.
export const paged = (size, entries) => (value) => {
  let shown = size;
  const element = h("div.paged");
  const more = h("button.more", { type: "button" });
  const update = (items) => {
    value = items;
    const left = items.length - shown;
    more.textContent = `Show more (${number(left)} left)`;
    sync(element, [...entries(items.slice(0, shown)), left > 0 && [more, keep, more]]);
  };
  more.onclick = () => {
    shown += size;
    update(value);
  };
  return updating(element, update, value);
};

// Keep a scrolled box at its end while `change` runs, unless the reader has scrolled up.
export function following(box, change) {
  const atEnd = box.scrollHeight - box.scrollTop - box.clientHeight < 40;
  change();
  if (atEnd) box.scrollTop = box.scrollHeight;
}

export function safeUrl(url, protocols = ["http:", "https:", "mailto:"], base = undefined) {
  if (!url || !URL.canParse(url, base)) return null;
  const parsed = new URL(url, base);
  return protocols.includes(parsed.protocol) ? parsed.href : null;
}

export function link(url, ...children) {
  const href = safeUrl(url);
  return href ? h("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, children) : h("span", null, children);
}

export const number = (value) => String(value).replace(/\B(?=(\d{3})+$)/g, ",");
export const count = (value, noun, plural = `${noun}s`) => `${number(value)} ${value === 1 ? noun : plural}`;

const RING = "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2";
export const ICONS = {
  idle: RING,
  queued: `${RING}M8 5v3l2 1.5`,
  running: "M8 2a6 6 0 1 1-6 6",
  waiting: `${RING}M6.5 6v4M9.5 6v4`,
  done: `${RING}M5.5 8.2l1.8 1.8 3.2-3.7`,
  skipped: `${RING}M5.5 8h5`,
  failed: `${RING}M6 6l4 4M10 6l-4 4`,
  cancelled: `${RING}M3.8 12.2l8.4-8.4`,
  unknown: `${RING}M6.4 6.5a1.6 1.6 0 1 1 1.6 1.7v.5M8 11v.01`,
  interrupted: "M8 2.5l6 10.5H2zM8 6.5v3M8 11.2v.01",
  stale: "M13.5 8a5.5 5.5 0 1 1-1.7-4M12.5 1.5v3h-3",
  run: "M4.5 3l8 5-8 5z",
  stop: "M4 4h8v8H4z",
  onward: "M2.5 3.5L8 8l-5.5 4.5zM10 4l4 4-4 4",
  pin: "M5.5 2.5h5M6.5 2.5v4L4 9.5h8l-2.5-3v-4M8 9.5V14",
  chevron: "M6 4l4 4-4 4",
  send: "M8 13V3M3.5 7.5L8 3l4.5 4.5",
  attach: "M13 7.5l-5 5a3.2 3.2 0 0 1-4.5-4.5l5.2-5.2a2.1 2.1 0 0 1 3 3L6.6 10.9a1 1 0 0 1-1.5-1.5l4.6-4.6",
  file: "M4 2h5l3 3v9H4zM9 2v3h3",
  info: `${RING}M8 7.5V11M8 5.2v.01`,
  check: "M3 8.5l3.2 3L13 4.5",
  close: "M4 4l8 8M12 4l-8 8",
};

const icons = new Map();
export function icon(name) {
  if (!icons.has(name)) {
    const attributes = { class: name === "running" ? "icon spin" : "icon", viewBox: "0 0 16 16", "aria-hidden": "true" };
    icons.set(name, svg("svg", attributes, svg("path", { d: ICONS[name] ?? RING })));
  }
  return icons.get(name).cloneNode(true);
}
