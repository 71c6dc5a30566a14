/* A table that sorts by any column and filters by any text. A tree keeps its order. */

const FIRST_ROWS = 12;
const MORE_ROWS = 100;

/* Integers beyond 2^53 arrive as strings, as do addresses. */
const FORMATS = {
  count: grouped,
  duration: (value) => duration(Number(value)),
  real: (value) => value.toFixed(1),
  ratio: (value) => (value > 0 && value < 0.1 ? value.toPrecision(2) : value.toFixed(2)),
  time: (value) => `+${(Number(value) / 1e9).toFixed(value % 1e3 ? 9 : value % 1e6 ? 6 : 3)}`,
  percent,
  histogram: () => "",
};

function cellText(column, value) {
  return value === null ? "" : (FORMATS[column.type] || String)(value);
}

/* As on the command line, amounts descend first, and names, ids and addresses ascend. */
function firstDirection(column) {
  return ["text", "id", "hex", "time"].includes(column.type) ? 1 : -1;
}

function sortedRows(rows, column, index, direction) {
  const key = (value) => (column.type !== "text" && typeof value === "string" ? BigInt(value) : value);
  return rows.slice().sort((a, b) => {
    if (a[index] === null || b[index] === null) return (a[index] === null) - (b[index] === null);
    const [left, right] = [key(a[index]), key(b[index])];
    return direction * ((left > right) - (left < right));
  });
}

class TableView {
  constructor(table, event, firstRows) {
    Object.assign(this, { event, tree: table.tree, limit: firstRows, ordered: event.rows, query: "", chosen: null });
    this.columns = table.columns
      .map((column, index) => ({ ...column, index, hasDoubts: table.columns[index + 1]?.type === "doubts" }))
      .filter(({ index, type }) => type !== "doubts" && event.rows.some((row) => row[index] !== null));
    this.spread = this.columns.find((column) => column.type === "histogram");
    this.range = this.spread && binRange(event.rows.map((row) => row[this.spread.index]));
    this.headings = this.columns.map((column) => this.heading(column));
    this.body = element("tbody");
    this.figure = element("div");
    this.count = element("span.status", { role: "status" });
    this.more = element("button.more", { onclick: () => this.update({ limit: this.limit + MORE_ROWS }) },
      "Show more");
    const filter = searchBox("Filter rows", (query) => this.update({ query, chosen: null }));
    const head = element("thead", {}, element("tr", {}, ...this.headings));
    this.controls = [this.count, filter];
    this.content = [this.figure, element("div.scroll", {}, element("table", {}, head, this.body)), this.more];
    this.update({});
  }

  heading(column) {
    const heading = element(`th.${column.type}`, { scope: "col" });
    const sort = () => {
      const direction = { ascending: -1, descending: 1 }[heading.ariaSort] || firstDirection(column);
      this.headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.ariaSort = direction > 0 ? "ascending" : "descending";
      this.update({ ordered: sortedRows(this.event.rows, column, column.index, direction) });
    };
    const isFixed = this.tree || column === this.spread;
    heading.append(isFixed ? column.title : element("button", { onclick: sort }, column.title));
    return heading;
  }

  cell(column, row) {
    const value = row[column.index];
    if (column === this.spread) return element("td", {}, value && sparkline(value, this.range));
    const text = (column.hasDoubts && row[column.index + 1] ? "~" : "") + cellText(column, value);
    const cell = element(`td.${column.type}`, {}, text);
    if (column.name === "share" && value !== null) {
      cell.classList.add("share");
      cell.style.setProperty("--share", `${value}%`);
    }
    return cell;
  }

  line(row) {
    const line = element("tr", {}, ...this.columns.map((column) => this.cell(column, row)));
    if (this.spread) {
      line.classList.add(row === this.chosen ? "chosen" : "choosable");
      line.addEventListener("click", () => this.update({ chosen: row === this.chosen ? null : row }));
    }
    return line;
  }

  matches(row) {
    const text = this.columns.map((column) => cellText(column, row[column.index])).join("\n").toLowerCase();
    return this.query.split(" ").every((word) => text.includes(word));
  }

  update(changes) {
    Object.assign(this, changes);
    const { rows, counted_rows: counted, total_rows: total } = this.event;
    const found = this.query ? this.ordered.filter((row) => this.matches(row)) : this.ordered;
    fill(this.body, found.slice(0, this.limit).map((row) => this.line(row)));
    this.more.hidden = found.length <= this.limit;
    this.count.textContent = (this.query ? `${grouped(found.length)} of ` : "") +
      (total > counted ? `the top ${grouped(counted)} of ${quantity(total, "row")} (see --top)`
                       : quantity(rows.length, "row"));
    if (this.spread) {
      const cells = (this.chosen ? [this.chosen] : found).map((row) => row[this.spread.index]);
      const subject = this.chosen ? "the chosen row" : "the rows below (click one for its own)";
      fill(this.figure, [histogram(this.spread, cells, this.range, subject)]);
    }
  }
}
