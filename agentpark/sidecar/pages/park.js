// What the shell knows of the chosen PC at all times. `park` fires "change", and "inbox" when what waits has changed.
import { api, follow } from "./api.js";

export const park = Object.assign(new EventTarget(), { graphs: [], waiting: 0 });
let latest = 0;

export async function readGraphs() {
  const own = ++latest;
  const { graphs } = await api("/graphs");
  if (own !== latest) return graphs;
  park.graphs = graphs;
  park.dispatchEvent(new Event("change"));
  return graphs;
}

export function watchPark(onChange) {
  park.addEventListener("change", onChange);
  follow("/events", {
    activity: () => readGraphs().catch(() => {}), // the stream reports a lost connection
    inbox({ count }) {
      park.waiting = count;
      for (const name of ["change", "inbox"]) park.dispatchEvent(new Event(name));
    },
  });
}
