/* Spans on a canvas: a track for each lane and kind, with what is nested below what holds it. */

const TRACK = { label: 170, axis: 24, row: 18, gap: 6, deepest: 150 };
/* Browsers refuse a canvas that is much taller than this, at two pixels to the point. */
const TALLEST_TIMELINE = 8000;

function spansOf(table) {
  return table.records(table.events[0]).map((span) => {
    const code = FUNCTIONS[span.function];
    return Object.assign(span, {
      code,
      name: code?.short ?? span.name,
      start: Number(span.start),
      duration: Number(span.duration),
      level: Math.min(span.depth, TRACK.deepest),
    });
  });
}

/* Each has its spans by level, in the order of time. */
function layOutTracks(spans) {
  const tracks = [...groupedBy(spans, ({ lane, kind }) => `${lane}: ${kind}`)].map(
    ([name, members]) => {
      const track = {
        name,
        levels: Array.from({ length: greatest(members, ({ level }) => level).level + 1 }, () => []),
      };
      for (const span of members) track.levels[Object.assign(span, { track }).level].push(span);
      return track;
    },
  );
  return tracks.sort((a, b) => COLLATOR.compare(a.name, b.name));
}

/* Hues for the names of events, those with the most time first. Red is kept for gaps. */
function huesOf(spans) {
  const hues = [212, 38, 150, 280, 185, 75, 320, 20, 110, 245];
  const events = groupedBy(
    spans.filter(({ kind }) => kind !== "gaps" && !kind.endsWith("calls")),
    ({ name }) => name,
  );
  const totals = [...events].map(([name, members]) => [
    name,
    sum(members, (span) => span.duration),
  ]);
  return new Map(
    totals.sort((a, b) => b[1] - a[1]).map(([name], i) => [name, hues[i % hues.length]]),
  );
}

function legend(hues) {
  const distinct = [...hues].slice(0, new Set(hues.values()).size);
  return element(
    "div.legend",
    {},
    ...distinct.map(([name, hue]) => {
      const entry = element("span", {}, name);
      entry.style.setProperty("--hue", hue);
      return entry;
    }),
  );
}

/* 1, 2 or 5 times a power of ten. */
function tickStep(least) {
  const power = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
  return [1, 2, 5, 10].map((factor) => factor * power).find((step) => step >= least);
}

/* One drawing of a TimelineView. */
class TrackPainter {
  constructor(view) {
    const { canvas, height } = view;
    const [width, ratio] = [canvas.clientWidth, Math.min(devicePixelRatio, 2)];
    Object.assign(canvas, { width: width * ratio, height: height * ratio });
    const style = getComputedStyle(canvas);
    const names = ["ink", "faint", "line", "tint", "damage", "shade", "plain", "match", "label"];
    this.colours = Object.fromEntries(
      names.map((name) => [name, style.getPropertyValue(`--${name}`)]),
    );
    Object.assign(this, { view, width, scale: view.scale, pen: canvas.getContext("2d") });
    this.pen.scale(ratio, ratio);
    Object.assign(this.pen, { font: `12px ${style.fontFamily}`, textBaseline: "middle" });
  }

  x(time) {
    return clamp(TRACK.label + (time - this.view.from) * this.scale, TRACK.label, this.width - 2);
  }

  paint() {
    const { view, pen } = this;
    this.paintAxis();
    for (const track of view.tracks) {
      pen.fillStyle = this.colours.ink;
      pen.fillText(track.name, 0, track.top + TRACK.row / 2, TRACK.label - 8);
      track.levels.forEach((spans) => this.paintLevel(spans));
    }
    if (view.chosen && view.tracks.includes(view.chosen.track) && view.isInSight(view.chosen)) {
      const { left, width, top } = this.boxOf(view.chosen);
      Object.assign(pen, { strokeStyle: this.colours.ink, lineWidth: 2 }).strokeRect(
        left - 1,
        top,
        width + 2,
        TRACK.row - 1,
      );
    }
    pen.fillStyle = this.colours.tint;
    if (view.anchor !== null) pen.fillRect(view.anchor, 0, view.pointer - view.anchor, view.height);
  }

  paintAxis() {
    const { view, pen } = this;
    const step = tickStep(110 / this.scale);
    for (
      let tick = Math.ceil(view.from / step), left = 100;
      tick * step < view.to && left--;
      tick++
    ) {
      const x = Math.round(this.x(tick * step));
      pen.fillStyle = this.colours.line;
      pen.fillRect(x, 4, 1, view.height);
      pen.fillStyle = this.colours.faint;
      pen.fillText(duration(tick * step, step), x + 4, TRACK.axis / 2 - 2);
    }
  }

  boxOf(span) {
    const left = this.x(span.start);
    return {
      left,
      width: Math.max(this.x(span.start + span.duration) - left, 1.5),
      top: span.track.top + span.level * TRACK.row,
    };
  }

  colourOf(span) {
    if (span.isMatch) return this.colours.match;
    if (span.kind === "gaps") return this.colours.damage;
    const hue =
      span.code && !span.code.isUnnamed ? frameHue(span.code) : this.view.hues.get(span.name);
    return hue === undefined ? this.colours.plain : `hsl(${hue} ${this.colours.shade})`;
  }

  /* Of the spans that share a pixel, the longest is the one to show. */
  paintLevel(spans) {
    const byPixel = groupedBy(
      spans.filter((span) => this.view.isInSight(span)),
      ({ start }) => Math.floor(this.x(start)),
    );
    for (const rivals of byPixel.values()) {
      const span = greatest(rivals, (each) => each.duration + (each.isMatch ? 1 / this.scale : 0));
      const { left, width, top } = this.boxOf(span);
      this.pen.fillStyle = this.colourOf(span);
      this.pen.fillRect(left, top, width > 4 ? width - 1 : width, TRACK.row - 1);
      const label = width > NARROWEST_LABEL && fitted(span.name, (width - 6) / CHARACTER_WIDTH);
      this.pen.fillStyle = this.colours.label;
      if (label)
        this.pen.fillText(
          label.slice(0, (width - 6) / CHARACTER_WIDTH),
          left + 3,
          top + TRACK.row / 2,
        );
    }
  }
}
