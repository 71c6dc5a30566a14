/* A flame graph, callers on top. The frames arrive in depth-first order. */

const FRAME_HEIGHT = 19;
const NARROWEST_FRAME = 0.0006;

/* Gives each frame its parent, its left edge in units of weight, and the end of its subtree. */
function layOutFrames(frames) {
  const open = [];
  frames.forEach((frame, index) => {
    for (const closed of open.splice(frame.depth)) closed.end = index;
    const parent = open[frame.depth - 1];
    const left = parent ? parent.next : 0;
    Object.assign(frame, { index, parent, left, next: left, end: frames.length, weight: Number(frame.weight) });
    if (parent) parent.next += frame.weight;
    open.push(frame);
  });
  return frames;
}

/* The same for a name in every report. */
function frameHue(frame) {
  let hash = 7;
  for (const character of frame.name) hash = Math.imul(hash ^ character.codePointAt(0), 0x01000193);
  const isKernel = /^\[.*kernel|^vmlinux|\.ko(\.|$)/.test(frame.file);
  return (isKernel ? 175 : 8) + ((hash >>> 8) % 42);
}

class FlameView {
  constructor(table, event) {
    this.frames = layOutFrames(recordsOf(table, event));
    this.root = this.frames[0];
    this.isWaiting = event.name.startsWith("offcpu-time");
    this.query = "";
    this.graph = element("div.flame");
    this.found = element("span.status", { role: "status" });
    this.detail = element("p.detail", {}, "Click a frame to zoom in, and one above it to zoom out.");
    this.reset = element("button", { onclick: () => this.zoom(this.root) }, "Reset zoom");
    this.controls = [this.found, this.reset, searchBox("Search frames", (query) => this.search(query))];
    this.content = [element("div.tall", {}, this.graph), this.detail];
    this.zoom(this.root);
  }

  share(weight) {
    return percent((100 * weight) / Math.max(this.root.weight, 1));
  }

  describe(frame) {
    return `${frame.name}${frame.file ? ` (${frame.inlined ? "inlined, " : ""}${frame.file})` : ""}: ` +
      `${this.share(frame.weight)}, ` +
      (this.isWaiting ? `${duration(frame.weight)} in ${quantity(frame.samples, "wait")}` :
        quantity(frame.samples, "sample"));
  }

  matches(frame) {
    return this.query !== "" && frame !== this.root && frame.name.toLowerCase().includes(this.query);
  }

  /* A match inside a match is not counted again. */
  search(query) {
    this.query = query;
    let weight = 0;
    for (let i = 0; i < this.frames.length;) {
      const frame = this.frames[i];
      const isMatch = this.matches(frame);
      weight += isMatch ? frame.weight : 0;
      i = isMatch ? frame.end : i + 1;
    }
    this.found.textContent = query ? `${this.share(weight)} matches` : "";
    this.zoom(this.focus);
  }

  box(frame, left, width) {
    const box = element("div", { title: this.describe(frame) }, width > 0.02 ? frame.name : "");
    box.addEventListener("click", () => this.zoom(frame));
    box.addEventListener("pointerenter", () => { this.detail.textContent = box.title; });
    Object.assign(box.style,
      { left: `${100 * left}%`, width: `${100 * width}%`, top: `${frame.depth * FRAME_HEIGHT}px` });
    box.style.setProperty("--hue", frameHue(frame));
    box.classList.toggle("plain", !frame.file || frame.name.startsWith("["));
    box.classList.toggle("caller", frame.depth < this.focus.depth);
    box.classList.toggle("match", this.matches(frame));
    return box;
  }

  zoom(focus) {
    this.focus = focus;
    const boxes = [];
    for (let frame = focus; frame; frame = frame.parent) boxes.push(this.box(frame, 0, 1));
    let deepest = focus.depth;
    for (const frame of this.frames.slice(focus.index + 1, focus.end)) {
      const width = frame.weight / focus.weight;
      if (!(width >= NARROWEST_FRAME)) continue;
      boxes.push(this.box(frame, (frame.left - focus.left) / focus.weight, width));
      deepest = Math.max(deepest, frame.depth);
    }
    fill(this.graph, boxes);
    this.graph.style.height = `${(deepest + 1) * FRAME_HEIGHT}px`;
    this.reset.disabled = focus === this.root;
  }
}
