/* The flame graph of a report, in either direction, and of the whole recording or of a span. */

const MOST_FOUND = 6;

let flameView;

/* The same for a name in every report. */
function frameHue(code) {
  if (code.hue === undefined) {
    let hash = 7;
    for (const character of code.short)
      hash = Math.imul(hash ^ character.codePointAt(0), 0x01000193);
    code.hue = (code.isInKernel ? 175 : 8) + ((hash >>> 8) % 42);
  }
  return code.hue;
}

function framesOf(table, event, span) {
  const frames = table.records(event);
  for (const frame of frames) {
    frame.code = FUNCTIONS[frame.function];
    frame.label = frame.code?.short ?? frame.command ?? "all";
    Object.assign(frame, span ? sumSeries(frame.times, span) : { weight: Number(frame.weight) });
  }
  linkFrames(frames);
  for (const frame of span ? frames.slice(1).reverse() : []) {
    frame.parent.weight += frame.weight;
    frame.parent.samples += frame.samples;
  }
  return frames;
}

/* Stacks have code without symbols under its file, where a table has it by address. */
function unnamedRows(eventName, words) {
  const table = TABLES.find(({ view }) => view === "functions");
  return (table?.records(table.event(eventName)) ?? []).filter(
    ({ label, function: number }) =>
      FUNCTIONS[number]?.isUnnamed && FUNCTIONS[number].name !== label && hasWords(label, words),
  );
}

class FlameView {
  constructor(eventName) {
    this.eventName = eventName;
    this.span = PARTS.activity?.event(eventName) && chosenSpan();
    this.graph = new FlameGraph(this);
    this.search = new FlameSearch(
      this.graph,
      (words) => this.find(words),
      (...found) => this.report(...found),
    );
    this.found = element("div.found");
    this.remark = element("p.remark");
    const direction = switcher(
      "Direction",
      { "": "Top down", inverted: "Inverted" },
      address.get("flame"),
      (flame) => {
        address.note({ flame, "flame.zoom": "" });
        this.show();
      },
    );
    this.controls = [direction, ...this.search.controls];
    this.content = [this.found, ...this.graph.content, this.remark];
    this.show();
  }

  show() {
    const table = address.get("flame") === "inverted" ? PARTS.inverted : PARTS.flame;
    this.event = table.event(this.eventName);
    this.frames = framesOf(table, this.event, this.span);
    /* It is read for what is hottest, and its first level has thousands of slivers. */
    if (table === PARTS.inverted)
      this.frames.forEach(({ children }) => children.sort((a, b) => b.weight - a.weight));
    this.remark.textContent = table.remark ?? "";
    this.isWhole = this.event.total_rows <= this.event.counted_rows;
    this.graph.show(this.frames);
    this.search.run();
  }

  paint({ code }, box) {
    if (!code || code.isUnnamed) box.className = "plain";
    else box.style.setProperty("--hue", frameHue(code));
    if (code?.isInlined) box.classList.add("inlined");
  }

  /* The figures come first, so that no name can push them out of sight. */
  describe(frame) {
    const { code } = frame;
    return [
      element("b", {}, percent(shareOf(frame.weight, this.frames[0].weight))),
      `, ${amountText(this.event, frame)}: `,
      code ? functionLink(code) : frame.label,
      code?.file && ` in ${code.file}`,
    ];
  }

  open({ code }) {
    if (code) address.go(addressOf(code));
  }

  find(words) {
    this.unnamed = unnamedRows(this.eventName, words);
    this.named = FUNCTIONS.filter((code) => hasWords(code.name, words));
    const wanted = new Set([...this.named, ...this.unnamed.map((row) => FUNCTIONS[row.function])]);
    return ({ code, command }) => (code ? wanted.has(code) : !!command && hasWords(command, words));
  }

  /* Each with its whole share, which the frames that were kept may not add up to. */
  functionsFound() {
    const totals = relativesOf(this.eventName);
    const table = TABLES.find(({ view }) => view === "functions");
    const byAddress = this.unnamed.map(({ row, label, function: number }) => {
      const column = table.column("inclusive_share") ?? table.column("share");
      return {
        share: column.value(row),
        text: column.text(row),
        link: link(addressOf(FUNCTIONS[number]), label),
      };
    });
    const named = this.named
      .filter((code) => totals.has(code))
      .map((code) => {
        const { share } = totals.get(code);
        return { share, text: percent(share), code };
      });
    const isExact = ({ code }) => code?.name === address.get("flame.search");
    return [...named, ...byAddress].sort((a, b) => isExact(b) - isExact(a) || b.share - a.share);
  }

  report(matches, words) {
    const found = words.length && !this.span ? this.functionsFound() : [];
    fill(this.found, [
      ...found
        .slice(0, MOST_FOUND)
        .map((each) =>
          element(
            "span",
            {},
            element("b", {}, each.text),
            " ",
            each.link ?? functionLink(each.code),
          ),
        ),
      found.length > MOST_FOUND &&
        element("span", {}, `and ${grouped(found.length - MOST_FOUND)} more`),
    ]);
    if (!words.length) return "";
    const drawn = shareOf(weightOfMatches(this.frames, matches), this.frames[0].weight);
    /* A function that is too light for the list may still have a frame. */
    const isOneFunction =
      found.length === 1 && matches.every(({ code }) => code && code === (found[0].code ?? code));
    if (isOneFunction) return `${found[0].text} matches`;
    /* A frame of code without symbols holds more than the addresses that were asked for. */
    const isByAddress = found.length && found.every(({ code }) => !code);
    const share = found.reduce((most, each) => Math.max(most, each.share), isByAddress ? 0 : drawn);
    if (!share) return "No match";
    return `${this.isWhole && !this.span && !isByAddress ? "" : "At least "}${percent(share)} matches`;
  }
}
