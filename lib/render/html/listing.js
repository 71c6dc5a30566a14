/* A unit's instructions with their figures, as render/listing.c has them in text. */

const WARM_SAMPLES = 0.5;
const WARM_EXECUTIONS = 1;
const WARM_NEIGHBOURS = 3;
const SHORTEST_FOLD = 5;

/* Zeros would bury the figures that matter, and so would the certain outcome of a jump or a call. */
const unlessZero = (name) => (instruction) =>
  parseFloat(instruction[name]) ? instruction[name] : "";
const LINE_FIGURES = {
  Share: ({ share, isSum }) => (!share ? "" : isSum ? `${printed(share, 2)}%` : percent(share)),
  Executed: ({ executions }) => (executions ? grouped(executions) : ""),
};
const INSTRUCTION_FIGURES = {
  ...LINE_FIGURES,
  Taken: ({ type, taken_rate: rate }) => (type?.startsWith("cond") && rate) || "",
  Missed: unlessZero("miss_rate"),
  Cycles: unlessZero("mean_cycles"),
  IPC: unlessZero("ipc"),
  Latency: unlessZero("mean_latency"),
  "L1 miss": unlessZero("l1_miss_rate"),
  "TLB walk": unlessZero("tlb_walk_rate"),
};

function usedFigures(figures, rows) {
  return Object.entries(figures).filter(([, figure]) => rows.some(figure));
}

function figureTable(figures, title, body) {
  const titles = [
    ...figures.map(([name]) => element("th", {}, name)),
    element("th.text", {}, title),
  ];
  return element("table.listing", {}, element("thead", {}, element("tr", {}, ...titles)), body);
}

/* `row` is null for a line without figures. */
function figureLine(figures, row, ...text) {
  const line = element(
    "tr",
    {},
    ...figures.map(([, figure]) => element("td", {}, row && figure(row))),
    element("td.code", {}, ...text),
  );
  if (row?.heat >= WARM_SAMPLES) line.className = row.heat >= 5 ? "hot" : "warm";
  return line;
}

/* An instruction's `heat` is its share of the unit's samples, or if there are none, of its executions. */
function measureInstructions(instructions) {
  const weight = sum(instructions, ({ period }) => Number(period ?? 0));
  const executed = sum(instructions, ({ executions }) => Number(executions ?? 0));
  for (const each of instructions) {
    each.share = shareOf(Number(each.period ?? 0), weight);
    each.heat = weight ? each.share : shareOf(Number(each.executions ?? 0), executed);
  }
  return instructions;
}

function warmInstructions(instructions) {
  const busiest = greatest(instructions, ({ executions }) => executions ?? 0).executions;
  return new Set(
    instructions.flatMap((each, i) => {
      if (each.share >= WARM_SAMPLES)
        return instructions.slice(Math.max(i - WARM_NEIGHBOURS, 0), i + WARM_NEIGHBOURS + 1);
      return busiest && 100 * each.executions >= WARM_EXECUTIONS * busiest ? [each] : [];
    }),
  );
}

function offsetText({ symbol_offset: offset, address: at }) {
  return offset == null ? `0x${BigInt(at).toString(16)}` : `+0x${offset.toString(16)}`;
}

function loopText({ loop_header: isHeader, trip_count: trips, entries }) {
  if (!isHeader) return "";
  if (trips) return `  ; loop, ${trips} trips`;
  return entries == null ? "  ; loop" : "  ; loop, too few exits seen for a trip count";
}

/* Only instructions that were seen to run say what they were inlined from. */
function startsLine(instruction, before) {
  if (!instruction.line) return false;
  if (instruction.line !== before?.line) return true;
  return (
    !!instruction.inlined && !!before.inlined && `${instruction.inlined}` !== `${before.inlined}`
  );
}

class Listing {
  /* `marked` instructions are those that the reader came for. */
  constructor(instructions, marked) {
    Object.assign(this, { instructions, marked, body: element("tbody"), lineOf: new Map() });
    this.figures = usedFigures(INSTRUCTION_FIGURES, instructions);
    this.byAddress = new Map(instructions.map((each) => [each.address, each]));
    this.loopDepth =
      greatest(instructions, ({ loop_margin: margin }) => margin?.length ?? 0).loop_margin
        ?.length ?? 0;
    this.unfolded = new Set([...warmInstructions(instructions), ...marked]);
    this.scroller = element(
      "div.tall",
      { tabIndex: 0 },
      figureTable(this.figures, "Instruction", this.body),
    );
    this.draw();
  }

  /* It has a letter for each loop around the instruction: at its first, its last, or between. */
  margin({ loop_margin: letters }, isAbove) {
    const marks = { f: isAbove ? "" : "first", l: isAbove ? "within" : "last", m: "within" };
    return Array.from({ length: this.loopDepth }, (_, i) =>
      element("span", { className: `loop ${marks[letters?.[i]] ?? ""}` }),
    );
  }

  target({ instruction: text, target_address: at, target, callee }) {
    const near = this.byAddress.get(at);
    if (!near && !target) return [text];
    const lead = near
      ? button(target ? fitted(target, 64) : offsetText(near), () => this.reveal(near, true), {
          className: "link",
        })
      : link(
          addressOf(FUNCTIONS[callee], { at: target === FUNCTIONS[callee].name ? "" : at }),
          fitted(target, 64),
        );
    return [text.slice(0, text.lastIndexOf(" ") + 1), Object.assign(lead, { title: target ?? "" })];
  }

  instructionLine(each) {
    const line = figureLine(
      this.figures,
      each,
      ...this.margin(each, false),
      element("span.offset", {}, offsetText(each)),
      ...this.target(each),
      element("span.faint", {}, loopText(each), each.top_targets && `  ; to ${each.top_targets}`),
    );
    line.classList.add("instruction");
    line.classList.toggle("marked", this.marked.has(each));
    this.lineOf.set(each, line);
    return line;
  }

  sourceLine(each) {
    const [inner, outer] = [each.inlined?.[0], each.inlined?.at(-1)].map(
      (number) => FUNCTIONS[number],
    );
    const between = each.inlined?.length > 2 ? " > ... > " : " > ";
    const line = figureLine(
      this.figures,
      null,
      ...this.margin(each, true),
      each.line,
      "  ",
      sourceText(each)?.trim(),
      outer &&
        element(
          "span.faint",
          {},
          "  [inlined: ",
          briefLink(outer),
          ...(inner === outer ? [] : [between, briefLink(inner)]),
          "]",
        ),
    );
    return Object.assign(line, { className: "source" });
  }

  foldLine(cold) {
    const heat = sum(cold, (each) => each.heat);
    const unfold = () => {
      cold.forEach((each) => this.unfolded.add(each));
      this.draw();
      this.scroller.focus({ preventScroll: true });
    };
    const label = `... ${cold.length} cold instructions${heat >= 0.005 ? `, with ${printed(heat, 2)}%` : ""}`;
    return figureLine(
      this.figures,
      null,
      ...this.margin(cold[0], true),
      button(label, unfold, { className: "link fold" }),
    );
  }

  draw() {
    const [all, lines] = [this.instructions, []];
    for (let i = 0, before = null; i < all.length;) {
      let end = i;
      while (this.unfolded.size && end < all.length && !this.unfolded.has(all[end])) end++;
      if (end - i >= SHORTEST_FOLD) {
        lines.push(this.foldLine(all.slice(i, end)));
        [i, before] = [end, null];
        continue;
      }
      const each = all[i++];
      if (each.function !== (all[i - 2] ?? each).function)
        lines.push(
          figureLine(this.figures, null, element("b", {}, FUNCTIONS[each.function].short)),
        );
      if (startsLine(each, before)) lines.push(this.sourceLine(each));
      lines.push(this.instructionLine((before = each)));
    }
    fill(this.body, lines);
  }

  reveal(instruction, takesFocus) {
    if (!this.lineOf.has(instruction)) {
      const index = this.instructions.indexOf(instruction);
      this.instructions
        .slice(index, index + 1 + WARM_NEIGHBOURS)
        .forEach((each) => this.unfolded.add(each));
      this.draw();
    }
    this.body.querySelector(".chosen")?.classList.remove("chosen");
    const line = Object.assign(this.lineOf.get(instruction), { tabIndex: -1 });
    line.classList.add("chosen");
    scrollWithin(this.scroller, line.offsetTop);
    if (takesFocus) line.focus();
  }
}

function briefLink(code) {
  return Object.assign(link(addressOf(code), fitted(code.short, 32)), { title: code.name });
}
