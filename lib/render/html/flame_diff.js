/* The flame graph of a comparison: one side gives the widths, and the change gives the colours. */

const VERDICT_HUES = { grew: 4, new: 4, shrank: 215, gone: 215 };

function changeLegend() {
  const entry = (label, hue) => {
    const made = element(hue ? "span" : "span.plain", {}, label);
    made.style.setProperty("--hue", hue ?? 0);
    return made;
  };
  return element(
    "div.legend.changes",
    {},
    entry("grew", VERDICT_HUES.grew),
    entry("shrank", VERDICT_HUES.shrank),
    entry("within noise"),
    element("span.cause", {}, "a cause"),
  );
}

class ChangeView {
  constructor(table, event) {
    this.table = table;
    const frames = table
      .records(event)
      .map((record) => ({
        ...record,
        depth: record.depth + 1,
        name: record.label ?? "",
        label: table.column("label")?.short(record.row) ?? "",
      }));
    this.frames = linkFrames([{ row: -1, depth: 0, name: "", label: "all" }, ...frames]);
    this.largest = frames.reduce((most, { change }) => Math.max(most, Math.abs(change ?? 0)), 0);
    this.graph = new FlameGraph(this);
    this.search = new FlameSearch(
      this.graph,
      (words) =>
        ({ name }) =>
          hasWords(name, words),
      (matches, words) => (words.length ? quantity(matches.length, "frame") : ""),
    );
    this.sides = switcher(
      "Widths",
      { old: "Old widths", "": "New widths" },
      address.get("flame"),
      (flame) => {
        address.note({ flame });
        this.show();
      },
    );
    this.controls = [this.sides, ...this.search.controls];
    this.content = [this.graph.scroller, changeLegend(), this.graph.detail];
    this.show();
  }

  show() {
    const side = address.get("flame") === "old" ? "old_share" : "new_share";
    for (const frame of this.frames) frame.weight = frame.parent ? (frame[side] ?? 0) : 100;
    this.graph.show(this.frames);
    this.search.run();
  }

  paint(frame, box) {
    const hue = VERDICT_HUES[frame.verdict];
    box.className = hue ? "changed" : "plain";
    if (frame.cause_mark) box.classList.add("cause");
    if (!hue) return;
    box.style.setProperty("--hue", hue);
    box.style.setProperty("--strength", Math.sqrt(Math.abs(frame.change) / this.largest));
  }

  describe({ row, name, label, file }) {
    if (row < 0) return [label];
    const figures = this.table.columns.filter(
      (column) => column.title && column.type !== "text" && column.text(row),
    );
    return [
      element("b", {}, this.table.column("verdict").text(row)),
      ": ",
      figures.map((column) => `${column.title} ${column.text(row)}`).join(", "),
      ": ",
      element("code", { title: name }, label),
      file && ` in ${file}`,
    ];
  }

  /* Makes the names of the comparison's table lead to their frames. */
  attract(column) {
    const lead = (name) => {
      this.search.searchFor(name);
      /* What is gone has no width on the new side, and what is new has none on the old. */
      if (this.graph.matches.length || !this.frames.some((frame) => frame.name === name)) return;
      this.sides.querySelector("[aria-pressed=false]").click();
      this.search.next();
    };
    column.leads = (row, text) => button(text, () => lead(column.text(row)), { className: "link" });
  }
}
