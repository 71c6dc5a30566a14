/* Spans on a time axis: a track for each lane and kind, with nested interrupts below their outer. */

const TRACK = { label: 200, axis: 24, row: 18, gap: 6, deepest: 7 };
/* Browsers refuse a canvas that is much taller than this, at two pixels to the point. */
const TALLEST_TIMELINE = 8000;

function layOutTracks(spans) {
  const tracks = new Map();
  for (const span of spans) {
    const name = `${span.lane}: ${span.kind}`;
    if (!tracks.has(name)) tracks.set(name, { name, spans: [], rows: 1 });
    const track = tracks.get(name);
    Object.assign(span, { start: Number(span.start), duration: Number(span.duration) });
    span.row = Math.min(span.depth, TRACK.deepest);
    track.spans.push(span);
    track.rows = Math.max(track.rows, span.row + 1);
  }
  return [...tracks.values()].sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
}

/* Hues for the names, those with the most time first. Red is kept for gaps. */
function huesOf(spans) {
  const hues = [212, 38, 150, 280, 185, 75, 320, 20, 110, 245];
  const totals = new Map();
  for (const { name, kind, duration: length } of spans) {
    if (kind !== "gaps") totals.set(name, (totals.get(name) || 0) + length);
  }
  return new Map([...totals].sort((a, b) => b[1] - a[1]).map(([name], i) => [name, hues[i % hues.length]]));
}

function legend(hues) {
  const distinct = [...hues].slice(0, new Set(hues.values()).size);
  return element("div.legend", {}, ...distinct.map(([name, hue]) => {
    const entry = element("span", {}, name);
    entry.style.setProperty("--hue", hue);
    return entry;
  }));
}

/* 1, 2 or 5 times a power of ten. */
function tickStep(least) {
  const power = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
  return [1, 2, 5, 10].map((factor) => factor * power).find((step) => step >= least);
}

class TimelineView {
  constructor(table, event) {
    const spans = recordsOf(table, event);
    this.allTracks = layOutTracks(spans);
    this.hues = huesOf(spans);
    this.end = spans.reduce((end, span) => Math.max(end, span.start + span.duration), 1);
    Object.assign(this, { from: 0, to: this.end, anchor: null, pointer: 0 });
    this.canvas = element("canvas.timeline", { role: "img", ariaLabel: "Spans over time" });
    this.window = element("span.status", { role: "status" });
    this.detail = element("p.detail", {}, "Drag across a stretch to zoom in, or click a span.");
    const button = (label, ariaLabel, onclick) => element("button", { ariaLabel, onclick }, label);
    this.controls = [
      this.window,
      button("\u2190", "Earlier", () => this.move(-0.5, -0.5)),
      button("\u2192", "Later", () => this.move(0.5, 0.5)),
      button("Zoom out", "Zoom out", () => this.move(-1, 1)),
      button("Reset zoom", "Reset zoom", () => this.show(0, this.end)),
      searchBox("Filter tracks", (query) => this.choose(query)),
    ];
    this.content = [element("div.tall", {}, this.canvas), legend(this.hues), this.detail];
    this.listen();
    this.choose("");
  }

  listen() {
    const canvas = this.canvas;
    canvas.addEventListener("pointerdown", (event) => {
      this.anchor = this.pointer = event.offsetX;
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", (event) => this.hover(event));
    canvas.addEventListener("pointerup", (event) => this.release(event));
    canvas.addEventListener("pointercancel", () => { this.anchor = null; });
    new ResizeObserver(() => this.draw()).observe(canvas);
    document.addEventListener("themechange", () => this.draw());
  }

  choose(query) {
    const wanted = this.allTracks.filter((track) => track.name.toLowerCase().includes(query));
    this.height = TRACK.axis;
    this.tracks = wanted.filter((track) => {
      if (this.height > TALLEST_TIMELINE) return false;
      track.top = this.height;
      this.height += track.rows * TRACK.row + TRACK.gap;
      return true;
    });
    this.unshown = wanted.length - this.tracks.length;
    this.canvas.style.height = `${this.height}px`;
    this.show(this.from, this.to);
  }

  move(fromBy, toBy) {
    const length = this.to - this.from;
    this.show(this.from + fromBy * length, this.to + toBy * length);
  }

  show(from, to) {
    const length = Math.min(Math.max(to - from, 10), this.end);
    this.from = Math.min(Math.max(from, 0), this.end - length);
    this.to = this.from + length;
    this.window.textContent = `${duration(length)} of ${duration(this.end)}` +
      (this.unshown ? `; filter to see ${quantity(this.unshown, "more track")}` : "");
    this.draw();
  }

  get scale() {
    return Math.max(this.canvas.clientWidth - TRACK.label, 1) / (this.to - this.from);
  }

  timeAt(x) {
    return this.from + (x - TRACK.label) / this.scale;
  }

  spanAt({ offsetX: x, offsetY: y }) {
    const track = this.tracks.find(({ top, rows }) => y >= top && y < top + rows * TRACK.row);
    if (!track || x < TRACK.label) return undefined;
    const [time, reach] = [this.timeAt(x), 2 / this.scale];
    return track.spans.find((span) => span.row === Math.floor((y - track.top) / TRACK.row) &&
      time >= span.start - reach && time <= span.start + span.duration + reach);
  }

  hover(event) {
    this.pointer = event.offsetX;
    const span = this.spanAt(event);
    if (span) {
      this.detail.textContent = `${span.name} on ${span.lane}` +
        `${span.duration ? `: ${duration(span.duration)},` : ""} at ${duration(span.start, 1)}`;
    }
    if (this.anchor !== null) this.draw();
  }

  release(event) {
    if (this.anchor === null) return;
    const [left, right] = [this.anchor, event.offsetX].sort((a, b) => a - b);
    const span = this.spanAt(event);
    this.anchor = null;
    if (right - left > 3) this.show(this.timeAt(left), this.timeAt(right));
    else if (span) this.show(span.start - span.duration, span.start + 2 * span.duration);
    else this.draw();
  }

  draw() {
    const [width, ratio] = [this.canvas.clientWidth, Math.min(devicePixelRatio, 2)];
    if (!width) return;
    Object.assign(this.canvas, { width: width * ratio, height: this.height * ratio });
    const style = getComputedStyle(this.canvas);
    const colour = (name) => style.getPropertyValue(`--${name}`);
    const pen = this.canvas.getContext("2d");
    pen.scale(ratio, ratio);
    Object.assign(pen, { font: `12px ${style.fontFamily}`, textBaseline: "middle" });
    this.drawAxis(pen, colour);
    for (const track of this.tracks) this.drawTrack(pen, colour, track, width);
    if (this.anchor !== null) {
      pen.fillStyle = colour("tint");
      pen.fillRect(this.anchor, 0, this.pointer - this.anchor, this.height);
    }
  }

  drawAxis(pen, colour) {
    const scale = this.scale;
    const step = tickStep(110 / scale);
    for (let tick = Math.ceil(this.from / step), left = 100; tick * step <= this.to && left--; tick++) {
      const x = Math.round(TRACK.label + (tick * step - this.from) * scale);
      pen.fillStyle = colour("line");
      pen.fillRect(x, 4, 1, this.height);
      pen.fillStyle = colour("faint");
      pen.fillText(duration(tick * step, step), x + 4, TRACK.axis / 2 - 2);
    }
  }

  drawTrack(pen, colour, track, width) {
    const [scale, ink, shade, alarm] = [this.scale, colour("ink"), colour("shade"), colour("damage")];
    pen.fillStyle = ink;
    pen.fillText(track.name, 0, track.top + TRACK.row / 2, TRACK.label - 8);
    for (const span of track.spans) {
      if (span.start > this.to || span.start + span.duration < this.from) continue;
      const left = TRACK.label + Math.max(span.start - this.from, 0) * scale;
      const right = Math.min(TRACK.label + (span.start + span.duration - this.from) * scale, width);
      const top = track.top + span.row * TRACK.row;
      pen.fillStyle = span.kind === "gaps" ? alarm : `hsl(${this.hues.get(span.name)} ${shade})`;
      pen.fillRect(left, top, Math.max(right - left, 1.5), TRACK.row - 1);
      if (right - left > 20 && pen.measureText(span.name).width < right - left - 6) {
        pen.fillStyle = ink;
        pen.fillText(span.name, left + 3, top + TRACK.row / 2);
      }
    }
  }
}
