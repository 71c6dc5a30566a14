/* The callers and the callees of one function, from the rows of views/relatives.c. */

const FIRST_CALLERS = 10;
/* Callers and callees stand side by side unless a name is longer than this. */
const HALF_WIDTH = 32;
const relativesByEvent = new Map();

/* For each function: its share, and where its rows are. */
function relativesOf(eventName) {
  if (!relativesByEvent.has(eventName)) {
    const [table, functions] = [PARTS.relatives, new Map()];
    const event = table?.event(eventName);
    const [relation, number, weight] = ["relation", "function", "weight"].map((name) =>
      table?.column(name),
    );
    let own;
    for (const row of rowsOf(event)) {
      if (relation.value(row) === null) {
        own = { event, first: row, share: shareOf(Number(weight.value(row)), event.whole) };
        functions.set(FUNCTIONS[number.value(row)], own);
      }
      own.end = row + 1;
    }
    relativesByEvent.set(eventName, functions);
  }
  return relativesByEvent.get(eventName);
}

function relativeLine(event, { weight, samples }, ...name) {
  const share = shareOf(Number(weight), event.whole);
  return element(
    "tr",
    {},
    showShare(element("td", {}, percent(share)), share),
    element("td", {}, isWaiting(event) ? duration(Number(weight)) : grouped(samples)),
    element("td.text.long", {}, ...name),
  );
}

function relativesTable(event, title, body) {
  const titles = [
    element("th", {}, "Total"),
    element("th", {}, isWaiting(event) ? "Waited" : "Samples"),
    element("th.text", {}, title),
  ];
  return element(
    "div.tall",
    {},
    element("table", {}, element("thead", {}, element("tr", {}, ...titles)), body),
  );
}

/* As in text, an only caller stands right under its callee, so that a long chain stays in sight. */
class CallerTree {
  constructor(event, records) {
    const frames = linkFrames(records.map((record) => ({ ...record, label: record.row })));
    Object.assign(this, {
      event,
      top: frames[0],
      body: element("tbody"),
      opened: new Set(frames.slice(0, 1)),
    });
    let shown = this.top.children.length;
    for (
      let frame = this.top.children[0];
      frame && shown + frame.children.length <= FIRST_CALLERS;
      frame = frame.children[0]
    ) {
      this.opened.add(frame);
      shown += frame.children.length;
    }
    this.content = [relativesTable(event, "Called by", this.body)];
    this.draw();
  }

  toggle(frame) {
    if (!this.opened.delete(frame)) {
      for (let next = frame; next; next = next.children.length === 1 && next.children[0])
        this.opened.add(next);
    }
    this.draw();
    this.body.querySelector(`[value="${frame.row}"]`).focus();
  }

  line(frame) {
    const isOpen = this.opened.has(frame);
    const toggle = button(isOpen ? "\u25be" : "\u25b8", () => this.toggle(frame), {
      className: "toggle",
      value: frame.row,
      ariaExpanded: isOpen,
      ariaLabel: "Its callers",
      disabled: !frame.children.length,
    });
    const line = relativeLine(this.event, frame, toggle, functionLink(FUNCTIONS[frame.function]));
    line.lastChild.style.setProperty("--indent", frame.indent);
    line.className = frame.depth === 1 ? "caller direct" : "caller";
    return line;
  }

  draw() {
    const lines = [];
    for (const waiting = this.top.children.toReversed(); waiting.length;) {
      const frame = waiting.pop();
      const { parent } = frame;
      frame.indent =
        frame.depth === 1 ? 0 : parent.indent + (frame.depth === 2 || parent.children.length > 1);
      lines.push(this.line(frame));
      if (this.opened.has(frame)) waiting.push(...frame.children.toReversed());
    }
    fill(this.body, [
      ...lines,
      remainder(this.event, this.top, this.top.children, "no caller, or callers too light to keep"),
    ]);
  }
}

function remainder(event, whole, parts, label) {
  const [weight, samples] = ["weight", "samples"].map(
    (key) => Number(whole[key]) - sum(parts, (part) => Number(part[key])),
  );
  return samples > 0 && relativeLine(event, { weight, samples }, element("span.faint", {}, label));
}

function calleeList(event, own, records) {
  /* Self, above, counts inlined code too. */
  const hasInlined = records.some(
    (record) => record.relation !== "self" && FUNCTIONS[record.function].isInlined,
  );
  const ownCode = hasInlined ? "its own code, without what is inlined" : "its own code";
  const lines = records
    .toSorted((a, b) => Number(b.weight) - Number(a.weight))
    .map((record) =>
      relativeLine(
        event,
        record,
        record.relation === "self"
          ? element("span.faint", {}, ownCode)
          : functionLink(FUNCTIONS[record.function]),
      ),
    );
  const body = fill(element("tbody"), [
    ...lines,
    remainder(event, own, records, "callees too light to keep"),
  ]);
  return { content: [relativesTable(event, "Calls", body)] };
}

function relativesSections(code, eventName) {
  const found = relativesOf(eventName).get(code);
  if (!found) {
    const reason = PARTS.relatives?.event(eventName)
      ? `The page has no stack with this function. ${PARTS.relatives.remark ?? ""}`
      : "This event has no call stacks; record them with perf record -g.";
    return section("callers", "Callers and callees", { content: [] }, reason);
  }
  const [own, ...records] = PARTS.relatives.records(found);
  const callers = records.filter(({ relation }) => relation === "caller");
  const hasRoom = records.every((record) => FUNCTIONS[record.function].short.length <= HALF_WIDTH);
  return element(
    hasRoom ? "div.relatives.pair" : "div.relatives",
    {},
    section(
      "callers",
      "Callers",
      new CallerTree(found.event, callers.length ? callers : [own]),
      PARTS.relatives.remark,
    ),
    section(
      "callees",
      "Callees",
      calleeList(
        found.event,
        own,
        records.filter(({ relation }) => relation !== "caller"),
      ),
    ),
  );
}
