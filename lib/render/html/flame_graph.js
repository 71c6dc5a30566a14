/*
 * Draws a tree of frames from the top, and lets the pointer and the keyboard move in it. A frame has
 * a `row`, a `depth`, a `label` and a `weight`, and they arrive depth first.
 */

const FRAME_HEIGHT = 19;
const CHARACTER_WIDTH = 7.3;
/* In pixels. */
const NARROWEST_FRAME = 1.2;
const NARROWEST_LABEL = 24;
const MOST_NARROW_MATCHES = 200;

/* Gives each frame its `parent`, and its `children` in the order of their names. */
function linkFrames(frames) {
  const path = [];
  for (const frame of frames) {
    Object.assign(frame, { parent: path[frame.depth - 1], children: [] });
    frame.parent?.children.push(frame);
    path[frame.depth] = frame;
  }
  for (const frame of frames)
    frame.children.sort((a, b) => (a.label > b.label) - (a.label < b.label));
  return frames;
}

class FlameGraph {
  /* `look` has paint(frame, box) and describe(frame), and may have open(frame). */
  constructor(look) {
    Object.assign(this, { look, matches: [] });
    this.graph = element("div.flame");
    this.scroller = element("div.tall", {}, this.graph);
    this.detail = detailLine();
    this.reset = button("Reset zoom", () => this.zoom(this.frames[0]));
    this.content = [this.scroller, this.detail];
    this.listen();
  }

  show(frames) {
    this.frames = frames;
    const zoomed = address.get("flame.zoom");
    this.focus = frames.find(({ row, weight }) => String(row) === zoomed && weight) ?? frames[0];
    this.cursor = this.focus;
    const again = this.look.open ? ", and again for its callers, callees and code" : "";
    this.detail.textContent = `Click a frame to zoom in${again}. Keys: arrows, Enter, Escape.`;
    this.described = null;
  }

  listen() {
    const frameOf = (event) => this.frameOfBox.get(event.target);
    this.graph.addEventListener("click", (event) => frameOf(event) && this.enter(frameOf(event)));
    this.graph.addEventListener(
      "pointermove",
      (event) => frameOf(event) && this.describe(frameOf(event)),
    );
    this.graph.addEventListener("pointerleave", () => this.describe(this.cursor));
    const beside = (by) => () => {
      const level = [...this.boxes.keys()]
        .filter(({ depth }) => depth === this.cursor.depth)
        .sort((a, b) => a.left - b.left);
      this.point(level[level.indexOf(this.cursor) + by]);
    };
    takeKeys(this.scroller, "Flame graph", {
      ArrowLeft: beside(-1),
      ArrowRight: beside(1),
      ArrowUp: () => this.point(this.cursor.parent),
      ArrowDown: () =>
        this.point(
          greatest(
            this.cursor.children.filter((child) => this.boxes.has(child)),
            ({ weight }) => weight,
          ),
        ),
      Enter: () => this.enter(this.cursor),
      Escape: () => this.zoom(this.focus.parent ?? this.focus),
      Home: () => this.zoom(this.frames[0]),
    });
  }

  enter(frame) {
    if (frame === this.focus) this.look.open?.(frame);
    else this.zoom(frame);
  }

  describe(frame) {
    if (frame !== this.described) fill(this.detail, this.look.describe(frame));
    this.described = frame;
  }

  point(frame) {
    if (!frame) return;
    this.boxes.get(this.cursor)?.classList.remove("cursor");
    this.boxes.get((this.cursor = frame))?.classList.add("cursor");
    this.describe(frame);
    scrollWithin(this.scroller, frame.depth * FRAME_HEIGHT);
  }

  zoom(frame) {
    this.focus = frame;
    address.note({ "flame.zoom": frame.parent ? frame.row : "" });
    this.draw();
    this.point(frame);
  }

  /* Zooms as little as makes its name readable. */
  reveal(frame) {
    let outer = frame;
    while (outer.parent && frame.weight >= outer.parent.weight / 25) outer = outer.parent;
    this.zoom(outer);
    this.point(frame);
  }

  /* The widest matches are drawn however narrow they are, and so is the way down to them. */
  waysToMatches() {
    const ways = new Set();
    for (let frame of this.matches.slice(0, MOST_NARROW_MATCHES)) {
      for (; frame && !ways.has(frame); frame = frame.parent) ways.add(frame);
    }
    return ways;
  }

  addBox(frame, left, width, pixels) {
    const room = width * pixels;
    const box = element(
      "div",
      {},
      room >= NARROWEST_LABEL && fitted(frame.label, (room - 6) / CHARACTER_WIDTH),
    );
    Object.assign(box.style, {
      left: `${100 * left}%`,
      width: `${100 * width}%`,
      top: `${frame.depth * FRAME_HEIGHT}px`,
    });
    this.look.paint(frame, box);
    if (frame.depth < this.focus.depth) box.classList.add("outer");
    frame.left = left;
    this.boxes.set(frame, box);
    this.frameOfBox.set(box, frame);
  }

  draw() {
    const pixels = this.graph.clientWidth || document.querySelector("main").clientWidth - 80;
    const [ways, whole] = [this.waysToMatches(), this.focus.weight];
    Object.assign(this, { boxes: new Map(), frameOfBox: new Map() });
    for (let frame = this.focus; frame; frame = frame.parent) this.addBox(frame, 0, 1, pixels);
    const drawn = [this.focus];
    for (const frame of drawn) {
      let left = frame.left;
      for (const child of frame.children) {
        const width = child.weight / whole;
        if (width * pixels >= NARROWEST_FRAME || ways.has(child)) {
          this.addBox(child, left, width, pixels);
          drawn.push(child);
        }
        left += width;
      }
    }
    for (const frame of this.matches) this.boxes.get(frame)?.classList.add("match");
    this.boxes.get(this.cursor)?.classList.add("cursor");
    fill(this.graph, [...this.boxes.values()]);
    this.graph.style.height = `${(drawn.at(-1).depth + 1) * FRAME_HEIGHT}px`;
    this.reset.disabled = !this.focus.parent;
  }
}
