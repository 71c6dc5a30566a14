/* A table that sorts by any column and filters by any text. A tree keeps its order. */

const FIRST_ROWS = 12;
const MORE_ROWS = 100;
/* With more columns than this, the names come first: a narrow window would lose them off its edge. */
const FEW_COLUMNS = 9;

/* As on the command line, amounts descend first, and names, ids and addresses ascend. */
function firstDirection(column) {
  return ["text", "id", "hex", "time"].includes(column.type) ? 1 : -1;
}

function compareNumbers(a, b) {
  const [left, right] = [a, b].map((value) => (typeof value === "string" ? BigInt(value) : value));
  return (left > right) - (left < right);
}

function sortedRows(rows, column, direction) {
  const compare = column.type === "text" ? compareNames : compareNumbers;
  return rows.toSorted((first, second) => {
    const [a, b] = [column.value(first), column.value(second)];
    return a === null || b === null ? (a === null) - (b === null) : direction * compare(a, b);
  });
}

/* The columns of a place are called PREFIX_label, PREFIX_function and so on. */
function placeColumn(table, column, part) {
  const prefix = column.name.match(/^(.*?)(line_)?label$/)?.[1];
  return prefix === undefined ? undefined : table.column(prefix + part);
}

/* A click leads to the row's instruction if it has one, and else from a line to that line. */
function placeToShow(table, column, row) {
  const part = (name) => placeColumn(table, column, name)?.value(row);
  if (/\+0x[0-9a-f]+$/.test(part("label"))) return { at: part("address") };
  return column.name.endsWith("line_label") ? { line: part("line") } : {};
}

function isName(column) {
  return /(?<!line_)label$/.test(column.name);
}

/* By their whole names. */
function lookalikeHints(column, rows) {
  const shortened = rows.filter((row) => column.short(row) !== column.text(row));
  const groups = [...groupedBy(shortened, (row) => column.short(row)).values()].map((group) => [
    ...new Set(group.map((row) => column.text(row))),
  ]);
  return new Map(
    groups.filter((names) => names.length > 1).flatMap((names) => [...differences(names)]),
  );
}

class TableView {
  /* `id` names its choices in the address. `rows` may be only some of the event's.
   * `ownEvent` is for its links to choose, if the page shows another. */
  constructor(
    table,
    event,
    { id = table.view, rows = rowsOf(event), firstRows = FIRST_ROWS, ownEvent } = {},
  ) {
    Object.assign(this, {
      table,
      event,
      id,
      rows,
      ownEvent,
      limit: firstRows,
      enlarged: new Set(),
    });
    this.columns = table.columns.filter(
      (column) => column.title && rows.some((row) => column.value(row) !== null),
    );
    this.naming = this.columns.filter((column) => firstDirection(column) > 0);
    const isWide =
      this.columns.length > FEW_COLUMNS && !table.is_tree && this.naming[0] !== this.columns[0];
    if (isWide) {
      this.columns.sort((a, b) => b.name.endsWith("label") - a.name.endsWith("label"));
    }
    this.hints = new Map(
      this.columns.filter(isName).map((column) => [column, lookalikeHints(column, rows)]),
    );
    this.spread = this.columns.find((column) => column.type === "histogram");
    this.range = this.spread && binRange(rows.map((row) => this.spread.value(row)));
    this.headings = this.columns.map((column) => this.heading(column));
    this.body = element("tbody");
    this.figure = element("div");
    this.count = element("span.status", { role: "status" });
    this.more = button(
      "Show more",
      () => {
        this.limit += MORE_ROWS;
        this.draw();
      },
      { className: "more" },
    );
    this.controls = [this.count, searchBox("Filter rows", `${id}.filter`, () => this.draw())];
    const grid = element(
      isWide ? "table.wide" : "table",
      {},
      element("thead", {}, element("tr", {}, ...this.headings)),
      this.body,
    );
    this.content = [this.figure, element("div.scroll", {}, grid), this.more];
    this.draw();
  }

  /* In the address, a minus before the column's title makes it descend. */
  get order() {
    const [, minus, title] = address.get(`${this.id}.sort`).match(/^(-?)(.*)/);
    const column = this.columns.find((each) => each.title === title && this.canSortBy(each));
    return { column, direction: minus ? -1 : 1 };
  }

  canSortBy(column) {
    return !this.table.is_tree && column !== this.spread;
  }

  heading(column) {
    const sort = () => {
      const direction =
        this.order.column === column ? -this.order.direction : firstDirection(column);
      address.note({ [`${this.id}.sort`]: `${direction < 0 ? "-" : ""}${column.title}` });
      this.draw();
    };
    return element(
      `th.${column.type}`,
      { scope: "col" },
      this.canSortBy(column) ? button(column.title, sort) : column.title,
    );
  }

  /* The cell's text, as a link if it leads anywhere. */
  lead(column, row) {
    const text = column.short(row);
    const code = FUNCTIONS[placeColumn(this.table, column, "function")?.value(row)];
    if (text === null) return null;
    if (column.leads) return column.leads(row, text);
    if (column.name === "max_ns") return linkToSpan(this.table, row, text);
    if (!code) return text;
    const place = placeToShow(this.table, column, row);
    return link({ ...addressOf(code, place), ...this.ownEvent }, text);
  }

  enlarger(row) {
    const toggle = () => {
      if (!this.enlarged.delete(row)) this.enlarged.add(row);
      this.draw();
      this.body.querySelector(`[value="${row}"]`).focus();
    };
    return button(bars(binCounts([this.spread.value(row)], this.range)), toggle, {
      className: "spark",
      value: row,
      ariaExpanded: this.enlarged.has(row),
      ariaLabel: `Histogram of ${this.nameOf(row)}`,
    });
  }

  cell(column, row) {
    if (column === this.spread) return element("td", {}, column.value(row) && this.enlarger(row));
    const hint = this.hints.get(column)?.get(column.text(row));
    const cell = element(
      `td.${column.type}`,
      {},
      column.branch(row) && element("span.branches", {}, column.branch(row)),
      this.lead(column, row),
      hint && element("span.faint", {}, hint),
    );
    if (column.short(row) !== column.text(row)) cell.title = column.text(row);
    cell.classList.toggle("long", column.type === "text" && column.short(row)?.length > 28);
    if (column.name === "share" && column.value(row) !== null) showShare(cell, column.value(row));
    return cell;
  }

  nameOf(row) {
    const known = this.naming.filter((column) => column.short(row));
    const names = (
      known[0]?.type === "text" && known.some(isName) ? known.filter(isName) : known
    ).slice(0, 2);
    return (
      names
        .map((column) => `${column.type === "text" ? "" : `${column.title} `}${column.short(row)}`)
        .join(", ") || this.event.name
    );
  }

  lines(row) {
    const line = element("tr", {}, ...this.columns.map((column) => this.cell(column, row)));
    if (!this.enlarged.has(row)) return [line];
    line.classList.add("chosen");
    const figure = histogram(this.spread, [this.spread.value(row)], this.range, this.nameOf(row));
    return [
      line,
      element("tr.enlarged", {}, element("td", { colSpan: this.columns.length }, figure)),
    ];
  }

  countText(found) {
    const { counted_rows: counted, total_rows: total } = this.event;
    const isCut = total > counted && this.rows.length === this.event.end - this.event.first;
    return (
      (found < this.rows.length ? `${grouped(found)} of ` : "") +
      (isCut
        ? `the top ${grouped(counted)} of ${quantity(total, "row")} (see --top)`
        : quantity(this.rows.length, "row"))
    );
  }

  draw() {
    const { column: sorted, direction } = this.order;
    this.headings.forEach((heading, i) => {
      heading.ariaSort =
        this.columns[i] !== sorted ? null : direction > 0 ? "ascending" : "descending";
    });
    const words = searchWords(`${this.id}.filter`);
    const matches = (row) =>
      hasWords(this.columns.map((column) => column.text(row)).join("\n"), words);
    const kept = words.length ? this.rows.filter(matches) : this.rows;
    const found = sorted ? sortedRows(kept, sorted, direction) : kept;
    fill(
      this.body,
      found.slice(0, this.limit).flatMap((row) => this.lines(row)),
    );
    this.more.hidden = found.length <= this.limit;
    this.count.textContent = this.countText(found.length);
    if (this.spread) {
      fill(this.figure, [
        histogram(
          this.spread,
          found.map((row) => this.spread.value(row)),
          this.range,
          "the rows below",
        ),
      ]);
    }
  }
}

function showShare(cell, share) {
  cell.classList.add("share");
  cell.style.setProperty("--share", `${share}%`);
  return cell;
}

/* A table without keys has one row for each event. Its shares would all be 100%. */
function eventList(table, firstRows) {
  const names = Column.of(
    "event",
    "Event",
    "text",
    table.events.map(({ name }) => [name, name]),
  );
  names.leads = (_, name) => link(eventChoice(name), name);
  const columns = [names, ...table.columns.filter(({ name }) => name !== "share")];
  const rows = sortedRows(
    table.events.map(({ first }) => first),
    columns[1],
    -1,
  );
  return new TableView(new Table({ ...table, columns }), { name: "" }, { rows, firstRows });
}

function isEventList({ has_keys: hasKeys, events }) {
  return !hasKeys && events.length > 0 && events.every(({ first, end }) => end === first + 1);
}

function tableSection(table, eventName) {
  const firstRows = TABLES.length > 1 ? FIRST_ROWS : MORE_ROWS;
  const [only, another] = table.events;
  if (isEventList(table)) {
    return section(table.view, table.title, eventList(table, firstRows), table.remark);
  }
  /* Waits and interrupts have an event of their own, and would be overlooked behind the menu. */
  if (only && !another && only.name !== eventName) {
    const view = new TableView(table, only, { firstRows, ownEvent: eventChoice(only.name) });
    return section(table.view, `${table.title} (${only.name})`, view, table.remark);
  }
  return eventSection(table, eventName, (event) => new TableView(table, event, { firstRows }));
}
