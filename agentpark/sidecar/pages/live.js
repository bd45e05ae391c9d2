// A graph's cards and run bar, kept current from the journal.
import { follow, newId, path, post } from "./api.js";
import { h } from "./kit.js";
import { ask, complain, confirm, field, select } from "./ui.js";

const ASKED_FIRST = {
  merge: ["Merge", "Its commits go into the branch that it began on."],
  discard: ["Discard", "Its branch and worktree are deleted at the next clean-up."],
};

// Fires "change" when `names`, `views` or `bar` have changed, and "text" with a streamed piece as its `detail`.
export class LiveGraph extends EventTarget {
  names = [];
  views = {};
  bar = null;
  error = null;
  #cards = new Map();
  #stream;

  constructor(id, signal) {
    super();
    Object.assign(this, { id, signal });
    this.pick(null);
  }

  // Show a past run, or with null the latest results.
  pick(run) {
    this.#stream?.abort();
    this.#stream = new AbortController();
    const changed = (values) => Object.assign(this, values).dispatchEvent(new Event("change"));
    follow(path`/graphs/${this.id}/events`, {
      cards: ({ names, cards, bar }) => changed({ names, bar, views: { ...this.views, ...cards }, error: null }),
      refused: (error) => changed({ error: error.message }),
      text: (events) => {
        for (const event of events) {
          this.#cards.get(event.node)?.stream(event);
          this.dispatchEvent(new CustomEvent("text", { detail: event }));
        }
      },
    }, { query: { run }, signal: AbortSignal.any([this.signal, this.#stream.signal]) });
  }

  // The node's one <agentpark-card>, which gets its streamed text. The caller sets its `view`.
  card(name) {
    if (!this.#cards.has(name)) this.#cards.set(name, this.wired(h("agentpark-card")));
    return this.#cards.get(name);
  }

  wired(panel) {
    panel.addEventListener("action", ({ detail }) => {
      const [verb, outcome] = ASKED_FIRST[detail.action] ?? [];
      if (detail.action === "pick") this.pick(detail.run);
      else if (verb) confirm(`${verb} the work of ${detail.node}?`, outcome, verb, () => this.act(detail));
      else this.act(detail).catch(complain);
    });
    return panel;
  }

  act(detail) {
    const triggers = this.names.filter((name) => this.views[name].compose === "trigger");
    const isStartOpen = triggers.length > 1 && triggers.filter((name) => this.views[name].type === "Trigger").length !== 1;
    if (detail.action === "run" && !detail.node && isStartOpen) {
      const start = field("Start at", select("node", triggers), "This graph has several triggers, and a run starts at one.");
      return ask(`Run ${this.id}`, start, "Run", ({ node }) => this.act({ action: "run_from_here", node }));
    }
    return post(path`/graphs/${this.id}/actions`, { trace_id: newId(), run: this.bar?.picked, ...detail });
  }
}

export const textOf = (parts = []) =>
  parts.map((part) => part.text ?? part.preview ?? part.resource?.name ?? part.result ?? ("data" in part ? JSON.stringify(part.data, null, 2) : ""))
    .filter(Boolean).join("\n\n");
