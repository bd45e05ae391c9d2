// The graph's file as the canvas follows it: laid out with some boxes open, and read again after every save.
import { api, follow, path } from "../api.js";
import { GraphFile } from "../node-settings.js";

// Fires "change" for a new version, and "drawn" whenever there is a new layout.
export class CanvasFile extends GraphFile {
  opened = new Set();
  #queue = Promise.resolve();

  static async follow(id, signal) {
    const file = Object.assign(new CanvasFile(), { id });
    await file.reload();
    follow(path`/graphs/${id}/versions`, { version: (version) => file.#catchUp(version) }, { signal });
    return file;
  }

  reload() {
    return this.#inTurn(() => this.#send(""));
  }

  edit(...edits) {
    return this.#change("/edits", { edits });
  }

  undo() {
    return this.#change("/undo");
  }

  redo() {
    return this.#change("/redo");
  }

  // Open or close a box, named as "outer/inner".
  toggle(place) {
    if (!this.opened.delete(place)) this.opened.add(place);
    return this.reload();
  }

  // The news of an edit made here may come before its reply, so it waits its turn too.
  #catchUp(version) {
    this.#inTurn(() => version !== this.version && this.#send("")).catch((error) => {
      if (!error.isOffline) this.#take({ version: null, error: error.message, diagram: null, outline: null });
    });
  }

  #change(action, body) {
    return this.#inTurn(async () => {
      try {
        await this.#send(action, { ...body, version: this.version ?? "" });
      } catch (error) {
        if (error.status !== 409) throw error;
        await this.#send("");
        throw new Error(`${this.id} was changed elsewhere just now, so nothing was saved. Try again on this version.`);
      }
    });
  }

  // Quick edits go one after another, each on the version that the last one made.
  #inTurn(work) {
    const done = this.#queue.then(work);
    this.#queue = done.catch(() => {});
    return done;
  }

  async #send(action, body) {
    const query = new URLSearchParams([...this.opened].map((place) => ["open", place]));
    this.#take(await api(`${path`/graphs/${this.id}`}${action}${query.size ? `?${query}` : ""}`, { body }));
  }

  #take(file) {
    const isNew = file.version !== this.version;
    Object.assign(this, file);
    for (const name of isNew ? ["change", "drawn"] : ["drawn"]) this.dispatchEvent(new Event(name));
  }
}
