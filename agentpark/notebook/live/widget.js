
// The glue between one cell's widget model and its cards. It follows the card component in one module.
const marimoTheme = () => (document.body.classList.contains("dark") ? "dark" : "light");

export default {
  render({ model, el }) {
    const cookie = model.get("cookie");
    if (cookie) document.cookie = `${cookie}; path=/; max-age=31536000; samesite=lax`;

    const box = document.createElement("div");
    box.style.cssText = "display:grid;gap:8px;grid-template-columns:minmax(0,1fr)";
    const elements = new Map();
    const show = (key, tag) => {
      const view = model.get(key);
      if (!view) {
        elements.get(key)?.remove();
        elements.delete(key);
        return;
      }
      if (!elements.has(key)) {
        const element = document.createElement(tag);
        element.setAttribute("theme", marimoTheme());
        elements.set(key, element);
        key === "bar" ? box.prepend(element) : box.append(element);
      }
      elements.get(key).view = view;
    };
    const follow = (key, tag) => {
      show(key, tag);
      model.on(`change:${key}`, () => show(key, tag));
    };
    follow("bar", "agentpark-run-bar");
    for (const name of model.get("names")) follow(`card:${name}`, "agentpark-card");

    const awaited = new Map();
    box.addEventListener("file-piece", ({ detail: { link, offset, resolve } }) => {
      if (window.__MARIMO_STATIC__) return resolve({ error: "This page is an export, which leaves out large files. Open the notebook." });
      const id = Math.random().toString(36);
      awaited.set(id, resolve);
      model.send({ action: "piece", link, offset, id });
      setTimeout(resolve, 60_000, { error: "The notebook does not answer. Reload the page." });
    });
    model.on("msg:custom", ({ stream = [], piece }) => {
      awaited.get(piece?.id)?.(piece);
      awaited.delete(piece?.id);
      for (const event of stream) {
        const card = elements.get(`card:${event.node}`);
        card ? card.stream(event) : elements.get("bar")?.stream(event.node, event);
      }
    });
    box.addEventListener("action", ({ detail }) => model.send(detail));
    // Keys typed into a card are not the editor's shortcuts.
    box.addEventListener("keydown", (event) => event.stopPropagation());
    el.append(box);

    const active = [...elements.values()].some(({ view }) => !["idle", "done", "stale", "skipped"].includes(view.state));
    if (active) model.send({ action: "hello" });

    // A link from the run inspector names the run whose results fill the cells.
    const address = new URL(location.href), run = address.searchParams.get("run");
    if (run) {
      model.send({ action: "pick", run });
      address.searchParams.delete("run");
      history.replaceState(history.state, "", address);
    }

    const themes = new MutationObserver(() => elements.forEach((element) => element.setAttribute("theme", marimoTheme())));
    themes.observe(document.body, { attributes: true, attributeFilter: ["class"] });
    return () => themes.disconnect();
  },
};
