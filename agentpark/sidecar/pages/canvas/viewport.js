// Pans and zooms the world inside its frame, by mouse, wheel, trackpad and touch.
const NEAREST = 2, FARTHEST = 0.02;
const LEGIBLE = 0.3; // below this, boxes show only their colour
const READABLE = 0.6, COMFORTABLE = 0.8;
const MARGIN = 20, CONTROLS = 44;
const GRID = 24;
const CLICK_SLOP = 4;

// Fires "move".
export class Viewport extends EventTarget {
  x = 0;
  y = 0;
  scale = 1;
  isFitted = true; // until the person moves it, it follows the graph's size and the frame's
  wasDragged = false;
  #size = { width: 0, height: 0 };
  #pointers = new Map();

  constructor(frame, world, signal) {
    super();
    Object.assign(this, { frame, world });
    frame.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    frame.addEventListener("pointerdown", (event) => this.#press(event));
    addEventListener("pointermove", (event) => this.#drag(event), { signal });
    for (const name of ["pointerup", "pointercancel"]) addEventListener(name, (event) => this.#release(event), { signal });
    const watcher = new ResizeObserver(() => this.isFitted && this.fit());
    watcher.observe(frame);
    signal.addEventListener("abort", () => watcher.disconnect());
  }

  resize({ width, height }) {
    this.#size = { width, height };
    if (this.isFitted) this.fit();
  }

  fit() {
    const { clientWidth: across, clientHeight } = this.frame, { width, height } = this.#size, down = clientHeight - CONTROLS;
    if (!across) return;
    const scale = Math.max(FARTHEST, Math.min(1, (across - 2 * MARGIN) / width, (down - 2 * MARGIN) / height));
    this.#set((across - width * scale) / 2, (down - height * scale) / 2, scale);
    this.isFitted = true;
  }

  pan(across, down) {
    this.#set(this.x + across, this.y + down, this.scale);
  }

  // The point of the frame at `x`, `y` stays where it is.
  zoom(factor, x = this.frame.clientWidth / 2, y = this.frame.clientHeight / 2) {
    const scale = Math.min(NEAREST, Math.max(FARTHEST, this.scale * factor)), by = scale / this.scale;
    this.#set(x - (x - this.x) * by, y - (y - this.y) * by, scale);
  }

  // Bring a box into the frame by the shortest way, and near enough to be read.
  reveal({ x, y, width, height }) {
    const { clientWidth: across, clientHeight: down } = this.frame;
    if (this.scale < READABLE) {
      // In the middle, unless that would leave room unused beyond the graph's end.
      const centred = (middle, whole, room) => {
        const spare = room - whole * COMFORTABLE;
        return spare > 0 ? spare / 2 : Math.max(spare - MARGIN, Math.min(MARGIN, room / 2 - middle * COMFORTABLE));
      };
      this.#set(centred(x + width / 2, this.#size.width, across), centred(y + height / 2, this.#size.height, down - CONTROLS), COMFORTABLE);
    }
    const shift = (start, length, room) => Math.max(MARGIN - start, Math.min(0, room - MARGIN - start - length));
    const by = [shift(this.x + x * this.scale, width * this.scale, across), shift(this.y + y * this.scale, height * this.scale, down - CONTROLS)];
    if (by.some(Boolean)) this.pan(...by);
  }

  toWorld(event) {
    const [x, y] = this.#inFrame(event);
    return [(x - this.x) / this.scale, (y - this.y) / this.scale];
  }

  #inFrame({ clientX, clientY }) {
    const { left, top } = this.frame.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  #set(x, y, scale) {
    Object.assign(this, { x, y, scale, isFitted: false });
    const step = GRID * scale * 2 ** Math.max(0, Math.ceil(Math.log2(0.6 / scale)));
    this.world.style.transform = `translate(${x}px, ${y}px) scale(${scale})`;
    this.world.classList.toggle("far", scale < LEGIBLE);
    Object.assign(this.frame.style, { backgroundPosition: `${x}px ${y}px`, backgroundSize: `${step}px ${step}px` });
    this.dispatchEvent(new Event("move"));
  }

  // A pinch on a trackpad comes as a wheel with Ctrl.
  #wheel(event) {
    event.preventDefault();
    const unit = event.deltaMode ? 20 : 1, across = event.deltaX * unit, down = event.deltaY * unit;
    if (event.ctrlKey || event.metaKey) this.zoom(Math.exp(-Math.max(-25, Math.min(25, down)) / 100), ...this.#inFrame(event));
    else if (event.shiftKey) this.pan(-(across || down), 0);
    else this.pan(-across, -down);
  }

  #press(event) {
    this.wasDragged = false;
    if (event.button < 2 && !event.target.closest("button, a, .port.live")) this.#pointers.set(event.pointerId, this.#inFrame(event));
  }

  #drag(event) {
    const from = this.#pointers.get(event.pointerId);
    if (!from) return;
    const to = this.#inFrame(event), distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
    if (!this.wasDragged && distance(from, to) < CLICK_SLOP) return;
    const other = [...this.#pointers.values()].find((point) => point !== from);
    if (other) this.zoom(distance(to, other) / (distance(from, other) || 1), ...other);
    else this.pan(to[0] - from[0], to[1] - from[1]);
    this.#pointers.set(event.pointerId, to);
    this.wasDragged = true;
    this.frame.classList.add("panning");
  }

  #release(event) {
    if (this.#pointers.delete(event.pointerId)) this.frame.classList.remove("panning");
  }
}
