/* The code of one function: its hottest lines, and then its instructions or its source. */

const HOT_LINES = 5;
const LINES_AROUND = 4; /* as in sources.c */

const SOURCES = new Map(
  (PARTS.sources?.records(PARTS.sources.events[0]) ?? []).map(
    ({ source_file: file, number, text }) => [`${file}:${number}`, text ?? ""],
  ),
);

function lineNumber({ line }) {
  return Number(line.slice(line.lastIndexOf(":") + 1));
}

function sourceText(instruction, number = lineNumber(instruction)) {
  return SOURCES.get(`${instruction.source_file}:${number}`);
}

/* The units that have the function, as their own or inlined. The one with the most of it comes first. */
function unitsWith(code, event) {
  const table = PARTS.code;
  const [unit, own, inlined] = ["unit", "function", "inlined"].map((name) => table.column(name));
  const isIn = (row) =>
    code.isInlined ? inlined?.value(row)?.includes(code.number) : own.value(row) === code.number;
  const byUnit = groupedBy(rowsOf(event), (row) => unit.value(row));
  const total = (rows, name) => sum(rows, (row) => Number(table.column(name)?.value(row) ?? 0));
  return [...byUnit.values()]
    .map((rows) => ({ rows, own: rows.filter(isIn) }))
    .filter((each) => each.own.length)
    .map((each) => ({
      ...each,
      weight: total(each.own, "period"),
      executions: total(each.own, "executions"),
    }))
    .sort((a, b) => b.weight - a.weight || b.executions - a.executions);
}

function linesOf(instructions) {
  const groups = groupedBy(
    instructions.filter(({ line }) => line),
    (each) => `${each.source_file}:${lineNumber(each)}`,
  );
  return [...groups.values()].map((members) => ({
    ...greatest(members, ({ heat }) => heat),
    hottest: greatest(members, ({ heat }) => heat),
    isSum: members.length > 1,
    share: sum(members, ({ share }) => share),
    heat: sum(members, ({ heat }) => heat),
    executions: greatest(members, ({ executions }) => executions ?? 0).executions,
  }));
}

class CodeView {
  constructor(code, event, units) {
    Object.assign(this, {
      code,
      event,
      summary: element("p.summary"),
      hottest: element("div.hottest"),
      sheet: element("div"),
    });
    this.switcherHolder = element("span");
    this.controls = [code.isInlined && this.hostChooser(units), this.switcherHolder];
    this.content = [this.summary, this.hottest, this.sheet];
    this.choose(units[0]);
  }

  hostOf({ rows }) {
    return FUNCTIONS[PARTS.code.column("function").value(rows[0])];
  }

  hostChooser(units) {
    const chooser = fill(
      element("select", { ariaLabel: "Inlined into" }),
      units.map((unit) => element("option", {}, `in ${fitted(this.hostOf(unit).short, 40)}`)),
    );
    chooser.addEventListener("change", () => {
      this.choose(units[chooser.selectedIndex]);
      this.arrive();
    });
    return chooser;
  }

  choose(unit) {
    const own = new Set(unit.own);
    this.instructions = measureInstructions(
      unit.rows.flatMap((row) => PARTS.code.records({ first: row, end: row + 1 })),
    );
    this.own = this.instructions.filter(({ row }) => own.has(row));
    this.lines = linesOf(this.instructions);
    const [at, line] = [address.get("at"), address.get("line")];
    this.wanted = this.instructions.filter(
      (each) => String(each.address) === at || each.line === line,
    );
    this.listing = new Listing(
      this.instructions,
      new Set(this.wanted.length || !this.code.isInlined ? this.wanted : this.own),
    );
    this.summarize(unit);
    this.listHottestLines();
    this.show(address.get("code"));
  }

  summarize(unit) {
    const total = (name) => sum(this.instructions, (each) => Number(each[name] ?? 0));
    const facts = [
      total("samples") &&
        `${quantity(total("samples"), "sample")} here, ${printed(
          sum(this.instructions, ({ period }) => shareOf(Number(period), this.event.whole)),
          2,
        )}% of the event`,
      this.instructions.every(({ executions }) => executions != null) &&
        total("executions") &&
        `${quantity(total("executions"), "instruction")} seen to run here`,
    ];
    const host = this.code.isInlined
      ? ["Its instructions are marked in ", functionLink(this.hostOf(unit)), ": "]
      : [];
    fill(this.summary, [...host, facts.filter(Boolean).join("; ")]);
  }

  lineLink(line, text) {
    return button(
      text,
      () => {
        this.show("");
        this.listing.reveal(line.hottest, true);
      },
      { className: "link", title: line.source_file },
    );
  }

  listHottestLines() {
    const lines = linesOf(this.code.isInlined ? this.own : this.instructions)
      .filter(({ heat }) => heat)
      .sort((a, b) => b.heat - a.heat)
      .slice(0, HOT_LINES);
    const figures = usedFigures(LINE_FIGURES, lines);
    const rows = lines.map((line) =>
      figureLine(figures, line, this.lineLink(line, line.line), "  ", sourceText(line)?.trim()),
    );
    fill(this.hottest, [
      lines.length && figureTable(figures, "Hottest lines", element("tbody", {}, ...rows)),
    ]);
  }

  /* The lines that have code, and those around them that the page has. */
  fileLines(lines, figures) {
    const [first] = lines;
    const byNumber = new Map(lines.map((line) => [lineNumber(line), line]));
    const numbers = new Set(
      [...byNumber.keys()].flatMap((number) =>
        Array.from({ length: 2 * LINES_AROUND + 1 }, (_, i) => number - LINES_AROUND + i),
      ),
    );
    const shown = [...numbers]
      .filter((number) => byNumber.has(number) || sourceText(first, number) !== undefined)
      .sort((a, b) => a - b);
    return [
      figureLine(figures, null, element("b", {}, first.source_file)),
      ...shown.flatMap((number, i) => {
        const line = byNumber.get(number);
        const label = element(
          "span.number",
          {},
          line ? this.lineLink(line, String(number)) : String(number),
        );
        return [
          i &&
            number > shown[i - 1] + 1 &&
            figureLine(figures, null, element("span.number", {}, "...")),
          figureLine(figures, line, label, sourceText(first, number)),
        ];
      }),
    ];
  }

  sourceSheet() {
    const figures = usedFigures(LINE_FIGURES, this.lines);
    const files = [...groupedBy(this.lines, (line) => line.source_file).values()].sort(
      (a, b) => sum(b, ({ heat }) => heat) - sum(a, ({ heat }) => heat),
    );
    const body = fill(
      element("tbody"),
      files.flatMap((lines) => this.fileLines(lines, figures)),
    );
    return element("div.tall", { tabIndex: 0 }, figureTable(figures, "Source", body));
  }

  show(mode) {
    const hasSource = this.lines.some((line) => sourceText(line) !== undefined);
    if (mode !== address.get("code")) address.note({ code: mode });
    const choose = (chosen) => {
      this.show(chosen);
      this.arrive();
      this.switcherHolder.querySelector("[aria-pressed=true]").focus({ preventScroll: true });
    };
    fill(this.switcherHolder, [
      hasSource && switcher("Show", { "": "Instructions", source: "Source" }, mode, choose),
    ]);
    fill(this.sheet, [hasSource && mode === "source" ? this.sourceSheet() : this.listing.scroller]);
  }

  /* Once it is on the page: to what the reader came for, or else to the hottest instruction. */
  arrive() {
    const sheet = this.sheet.firstChild;
    if (sheet === this.listing.scroller)
      this.listing.reveal(
        greatest(this.wanted.length ? this.wanted : this.own, ({ heat }) => heat),
      );
    else scrollWithin(sheet, sheet.querySelector(".hot, .warm")?.offsetTop ?? 0);
  }
}

function codeSection(code, eventName) {
  const event = PARTS.code?.event(eventName);
  const units = event ? unitsWith(code, event) : [];
  const remark = PARTS.code?.remark ?? "";
  if (!units.length) {
    const reason = code.isUnnamed
      ? "This code has no symbol, or was never sampled."
      : "The page has the code of the hottest functions whose files were found, " +
        "and this is not among them. Try bsdecode annotate.";
    return { made: section("code", "Code", { content: [] }, `${reason} ${remark}`) };
  }
  const view = new CodeView(code, event, units);
  let advice = PARTS.sources ? "" : "For the source text, make the page with --source.";
  if (!view.lines.length) advice = "There is no line data; build with -g.";
  return { view, made: section("code", "Code", view, `${advice} ${remark}`.trim()) };
}
