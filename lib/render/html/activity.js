/* Samples over time. A span of whole intervals can be chosen, and its figures are their sums. */

function chosenSpan() {
  const [first, last] = address.get("span").split("-").map(Number);
  return PARTS.activity && last >= first ? { first, last } : null;
}

class ActivityView {
  constructor(table, event) {
    const cell = (name) => table.column(name).value(event.first);
    const [start, first, last] = ["start", "first", "last"].map((name) => BigInt(cell(name)));
    Object.assign(this, {
      start,
      first,
      last,
      length: BigInt(cell("length")),
      series: cell("inclusive"),
    });
    Object.assign(this, {
      count: Number((last - start) / this.length) + 1,
      cursor: -1,
      anchor: 0,
      isDragging: false,
    });
    const counts = Array.from(
      { length: this.count },
      (_, i) => sumSeries(this.series, { first: i, last: i }).samples,
    );
    const { chart, plot } = barChart(counts, (i) => this.offset(i));
    this.plot = plot;
    this.status = element("span.status", { role: "status" });
    this.clear = button("Whole recording", () => this.choose());
    this.detail = detailLine(
      `Samples in each ${duration(Number(this.length))}. ` +
        "Drag across a span, or hold Shift with the arrow keys, to see what ran in it.",
    );
    this.controls = [this.status, this.clear];
    this.content = [chart, this.detail];
    this.listen();
    this.mark(chosenSpan());
  }

  /* Where an interval begins, within the samples' own span. */
  time(interval) {
    const time = this.start + BigInt(interval) * this.length;
    return time < this.first ? this.first : time > this.last ? this.last + 1n : time;
  }

  offset(interval) {
    return `+${duration(Number(this.time(interval) - this.first))}`;
  }

  describe(span) {
    return (
      `${this.offset(span.first)} to ${this.offset(span.last + 1)}: ` +
      quantity(sumSeries(this.series, span).samples, "sample")
    );
  }

  get dragged() {
    return { first: Math.min(this.anchor, this.cursor), last: Math.max(this.anchor, this.cursor) };
  }

  listen() {
    const plot = this.plot;
    const pointAt = ({ clientX }) => {
      const { left, width } = plot.getBoundingClientRect();
      this.point(Math.floor(((clientX - left) / width) * this.count));
    };
    plot.addEventListener("pointerdown", (event) => {
      pointAt(event);
      Object.assign(this, { anchor: this.cursor, isDragging: event.button === 0 });
      plot.setPointerCapture(event.pointerId);
    });
    plot.addEventListener("pointermove", (event) => {
      pointAt(event);
      if (this.isDragging) this.mark(this.dragged);
    });
    plot.addEventListener("pointerup", () => this.isDragging && this.choose(this.dragged));
    plot.addEventListener("pointercancel", () => this.choose(chosenSpan()));
    const step =
      (to) =>
      ({ shiftKey }) => {
        this.point(to());
        if (shiftKey) this.choose(this.dragged);
        else this.anchor = this.cursor;
      };
    takeKeys(plot, "Samples over time", {
      ArrowLeft: step(() => this.cursor - 1),
      ArrowRight: step(() => this.cursor + 1),
      Home: step(() => 0),
      End: step(() => this.count - 1),
      Enter: () => this.cursor >= 0 && this.choose({ first: this.cursor, last: this.cursor }),
      Escape: () => this.choose(),
    });
  }

  point(interval) {
    markBar(this.plot, (this.cursor = clamp(interval, 0, this.count - 1)));
    this.detail.textContent = this.describe({ first: this.cursor, last: this.cursor });
  }

  mark(span) {
    [...this.plot.children].forEach((bar, i) =>
      bar.classList.toggle("outside", !!span && (i < span.first || i > span.last)),
    );
    this.clear.disabled = !span;
    fill(
      this.status,
      span
        ? [
            `${this.describe(span)} `,
            element(
              "code",
              { title: "The option that chooses the same samples" },
              `--time ${seconds(this.time(span.first))},${seconds(this.time(span.last + 1) - 1n)}`,
            ),
          ]
        : [],
    );
  }

  choose(span) {
    this.isDragging = false;
    this.mark(span);
    address.change({ span: span ? `${span.first}-${span.last}` : "" });
  }
}

function spanTable(activity, event, span) {
  const [all, ...records] = activity.records(event);
  const whole = sumSeries(all.inclusive, span).weight;
  const rows = records
    .map(({ function: number, self, inclusive }) => ({
      code: FUNCTIONS[number],
      self: sumSeries(self, span),
      inclusive: inclusive && sumSeries(inclusive, span),
    }))
    .filter(({ self, inclusive }) => self.samples || inclusive?.samples)
    .sort((a, b) => b.self.weight - a.self.weight);
  const share = (amount) =>
    amount ? [shareOf(amount.weight, whole), percent(shareOf(amount.weight, whole))] : [];
  const columns = [
    Column.of(
      "share",
      "Self",
      "percent",
      rows.map(({ self }) => share(self)),
    ),
    Column.of(
      "inclusive_share",
      "Inclusive",
      "percent",
      rows.map(({ inclusive }) => share(inclusive)),
    ),
    Column.of(
      "samples",
      "Samples",
      "count",
      rows.map(({ self }) => [self.samples, grouped(self.samples)]),
    ),
    Column.of(
      "label",
      "Function",
      "text",
      rows.map(({ code }) => [null, [code.short, code.name]]),
    ),
    Column.of(
      "file",
      "File",
      "text",
      rows.map(({ code }) => [null, code.file]),
    ),
    Column.of(
      "function",
      null,
      "id",
      rows.map(({ code }) => [code.number]),
    ),
  ];
  return new Table({
    view: "span",
    columns,
    events: [{ name: event.name, first: 0, end: rows.length }],
  });
}

function spanSection(eventName) {
  const [span, event] = [chosenSpan(), PARTS.activity?.event(eventName)];
  if (!span || !event) return null;
  const table = spanTable(PARTS.activity, event, span);
  const left = event.total_rows - event.counted_rows;
  return section(
    "span",
    "Hottest code in the span",
    new TableView(table, table.events[0], { firstRows: 8 }),
    left > 0 &&
      `Left out, functions that were never among the hottest of an interval: ${grouped(left)}.`,
  );
}
