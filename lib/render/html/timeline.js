/* The timeline of a trace: what is in sight, which span is chosen, and the ways to change both. */

const REACH = 3; /* pixels */
const LONGEST_LISTED = 3;

let timelineView = null;

/* A table's longest interval or call leads to that span, if the timeline has it. */
function linkToSpan(table, row, text) {
  const [length, number, name] = ["max_ns", "function", "name"].map((column) =>
    table.column(column)?.value(row),
  );
  const equals =
    timelineView?.byDuration
      .get(length)
      ?.filter(({ code, cut }) =>
        table.view === "durations" ? code?.number === number && !cut : !code,
      ) ?? [];
  const span = equals.find((each) => each.name === name) ?? equals[0];
  const show = () => {
    if (chosenFunction()) address.go(addressOf());
    timelineView.canvas.closest("section").scrollIntoView();
    timelineView.reveal(span);
  };
  return span ? button(text, show, { className: "link", title: "Show it on the timeline" }) : text;
}

class TimelineView {
  constructor(table) {
    this.spans = spansOf(table);
    this.byDuration = groupedBy(this.spans, (span) => span.duration);
    this.allTracks = layOutTracks(this.spans);
    this.hues = huesOf(this.spans);
    this.end = this.spans.reduce((end, span) => Math.max(end, span.start + span.duration), 1);
    const [from, to] = address.get("timeline").split("-").map(Number);
    Object.assign(this, {
      from: to > from ? from : 0,
      to: to > from ? to : this.end,
      anchor: null,
      pointer: 0,
      chosen: null,
    });
    this.canvas = element("canvas.timeline");
    this.scroller = element("div.tall", {}, this.canvas);
    this.window = element("span.status", { role: "status" });
    this.longest = element("div.found");
    this.detail = detailLine(
      "Drag across a stretch, or click a span, to zoom in. Keys: arrows, Enter, plus, minus, Escape.",
    );
    this.controls = [
      this.window,
      button("\u2190", () => this.move(-0.5, -0.5), { ariaLabel: "Earlier" }),
      button("\u2192", () => this.move(0.5, 0.5), { ariaLabel: "Later" }),
      button("Zoom out", () => this.move(-1, 1)),
      button("Reset zoom", () => this.show(0, this.end)),
      searchBox("Find tracks or spans", "timeline.search", () => this.search()),
    ];
    this.content = [this.longest, this.scroller, legend(this.hues), this.detail];
    this.listen();
    this.search();
  }

  listen() {
    const canvas = this.canvas;
    canvas.addEventListener("pointerdown", (event) => {
      this.anchor = this.pointer = event.offsetX;
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", (event) => {
      this.pointer = event.offsetX;
      this.describe(this.spanAt(event));
      if (this.anchor !== null) this.draw();
    });
    canvas.addEventListener("pointerup", (event) => this.release(event));
    canvas.addEventListener("pointercancel", () => {
      this.anchor = null;
    });
    canvas.addEventListener("pointerleave", () => this.describe(this.chosen));
    takeKeys(this.scroller, "Spans over time", {
      ArrowLeft: () => this.choose(this.beside(-1)),
      ArrowRight: () => this.choose(this.beside(1)),
      ArrowUp: () => this.choose(this.across(-1)),
      ArrowDown: () => this.choose(this.across(1)),
      Enter: () => this.chosen && this.enter(this.chosen),
      "+": () => this.move(0.25, -0.25),
      "-": () => this.move(-0.5, 0.5),
      Escape: () => this.show(0, this.end),
    });
    new ResizeObserver(() => this.draw()).observe(canvas);
  }

  /* Words that name a track keep just such tracks. Others mark spans, and keep the tracks that have any. */
  search() {
    const words = searchWords("timeline.search");
    const named = this.allTracks.filter(({ name }) => hasWords(name, words));
    for (const span of this.spans)
      span.isMatch = !named.length && hasWords(span.code?.name ?? span.name, words);
    const found = this.spans.filter((span) =>
      named.length ? named.includes(span.track) : span.isMatch,
    );
    const holders = new Set(found.map(({ track }) => track));
    this.height = TRACK.axis;
    this.tracks = this.allTracks.filter((track) => {
      if (!holders.has(track) || this.height > TALLEST_TIMELINE) return false;
      track.top = this.height;
      this.height += track.levels.length * TRACK.row + TRACK.gap;
      return true;
    });
    this.unshown = holders.size - this.tracks.length;
    this.canvas.style.height = `${this.height}px`;
    this.listLongest(found);
    this.show(this.from, this.to);
  }

  /* The longest calls are always the outermost, so they are listed only where there is nothing else. */
  listLongest(spans) {
    const timed = spans.filter((span) => span.duration);
    const events = timed.filter(({ kind }) => !kind.endsWith("calls"));
    const byKind = groupedBy(
      (events.length ? events : timed).sort((a, b) => b.duration - a.duration),
      ({ kind }) => kind,
    );
    fill(
      this.longest,
      [...byKind].map(([kind, members]) =>
        element(
          "span.longest",
          {},
          `Longest ${kind}: `,
          ...members
            .slice(0, LONGEST_LISTED)
            .map((span) =>
              button(
                `${duration(span.duration)}${span.name === kind ? "" : ` ${fitted(span.name, 24)}`}`,
                () => this.reveal(span),
                { className: "link" },
              ),
            ),
        ),
      ),
    );
  }

  move(fromBy, toBy) {
    const length = this.to - this.from;
    this.show(this.from + fromBy * length, this.to + toBy * length);
  }

  show(from, to) {
    this.revealed = null;
    const length = Math.min(Math.max(to - from, 10), this.end);
    this.from = clamp(from, 0, this.end - length);
    this.to = this.from + length;
    const stretch = length < this.end ? `${Math.floor(this.from)}-${Math.ceil(this.to)}` : "";
    if (stretch !== address.get("timeline")) address.note({ timeline: stretch });
    this.window.textContent =
      `${duration(length)} of ${duration(this.end)}` +
      (this.unshown ? `; search to see ${quantity(this.unshown, "more track")}` : "");
    this.draw();
  }

  get scale() {
    return Math.max(this.canvas.clientWidth - TRACK.label, 1) / (this.to - this.from);
  }

  timeAt(x) {
    return this.from + (x - TRACK.label) / this.scale;
  }

  isInSight(span) {
    return span.start <= this.to && span.start + span.duration >= this.from;
  }

  /* One that is wide enough to aim at must be hit. Of narrower ones, the reader means the longest. */
  spanAt({ offsetX: x, offsetY: y }) {
    const track = this.tracks.find(
      ({ top, levels }) => y >= top && y < top + levels.length * TRACK.row,
    );
    if (!track || x < TRACK.label - REACH) return undefined;
    const [time, reach] = [this.timeAt(x), REACH / this.scale];
    const holds = (span, slack) =>
      time >= span.start - slack && time <= span.start + span.duration + slack;
    const near = track.levels[Math.floor((y - track.top) / TRACK.row)].filter((span) =>
      holds(span, reach),
    );
    return (
      near.find((span) => span.duration >= reach && holds(span, 0)) ??
      greatest(near, (span) => span.duration)
    );
  }

  beside(by) {
    const level = this.chosen?.track.levels[this.chosen.level];
    return level ? level[level.indexOf(this.chosen) + by] : this.across(by);
  }

  /* The longest span of the next level that overlaps the chosen one, or else the nearest. */
  across(by) {
    const levels = this.tracks.flatMap((track) => track.levels).filter((spans) => spans.length);
    if (!this.chosen) return levels[0]?.find((span) => this.isInSight(span));
    const { start, duration: length, track, level } = this.chosen;
    return greatest(
      levels[levels.indexOf(track.levels[level]) + by] ?? [],
      (span) => Math.min(span.start + span.duration, start + length) - Math.max(span.start, start),
    );
  }

  describe(span) {
    if (!span || span === this.described) return;
    this.described = span;
    fill(this.detail, [
      span.duration && element("b", {}, `${span.cut ? "At least " : ""}${duration(span.duration)}`),
      ` at ${duration(span.start, 1)} on ${span.lane}: `,
      span.code ? functionLink(span.code) : span.name,
    ]);
  }

  choose(span) {
    if (!span) return;
    this.describe((this.chosen = span));
    scrollWithin(this.scroller, span.track.top + span.level * TRACK.row);
    const half = (this.to - this.from) / 2;
    if (this.isInSight(span)) this.draw();
    else this.show(span.start - half, span.start + half);
  }

  /* As in the flame graph, the first time zooms in and the second opens the function. */
  enter(span) {
    if (span === this.revealed && span.code) address.go(addressOf(span.code));
    else this.reveal(span);
  }

  reveal(span) {
    if (!this.tracks.includes(span.track)) {
      address.note({ "timeline.search": (this.controls.at(-1).value = span.track.name) });
      this.search();
    }
    this.show(span.start - span.duration / 2, span.start + 1.5 * span.duration);
    this.choose((this.revealed = span));
    this.scroller.focus({ preventScroll: true });
  }

  release(event) {
    if (this.anchor === null) return;
    const [left, right] = [this.anchor, event.offsetX].sort((a, b) => a - b);
    const span = this.spanAt(event);
    this.anchor = null;
    if (right - left > REACH) this.show(this.timeAt(left), this.timeAt(right));
    else if (span) this.enter(span);
    else this.draw();
  }

  draw() {
    if (this.canvas.clientWidth) new TrackPainter(this).paint();
  }
}
