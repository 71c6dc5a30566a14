/* The tables that html_tables.c wrote. Integers beyond 2^53 arrive as strings. */

const REPORT = JSON.parse(document.getElementById("data").textContent);

/* A long name is [shortened, whole], or on a very large page just [shortened]. */
function wholeText(entry) {
  return Array.isArray(entry) ? entry[entry.length - 1] : (entry ?? null);
}

function shortText(entry) {
  return Array.isArray(entry) ? entry[0] : (entry ?? null);
}

/* {n: 5} stands for five more of the cell before it. */
function expanded(cells) {
  const all = [];
  for (const cell of cells) {
    if (!cell?.n) all.push(cell);
    for (let left = cell?.n ?? 0; left; left--) all.push(all[all.length - 1]);
  }
  return all;
}

function readTable(table) {
  const columns = table.columns.map(
    ({ values, texts, ...fields }) =>
      new Column({
        ...fields,
        values: values && expanded(values),
        texts: texts && expanded(texts),
      }),
  );
  return new Table({ ...table, columns });
}

/* `texts` and `branches` are numbers in `dictionary`. An unknown cell is null. */
class Column {
  constructor(fields) {
    Object.assign(this, { dictionary: REPORT.texts }, fields);
  }

  text(row) {
    return wholeText(this.dictionary[this.texts?.[row]]);
  }

  short(row) {
    return shortText(this.dictionary[this.texts?.[row]]);
  }

  branch(row) {
    return this.dictionary[this.branches?.[row]];
  }

  value(row) {
    return this.values ? (this.values[row] ?? null) : this.text(row);
  }

  /* For a table that the page makes itself: each cell is [value, text]. */
  static of(name, title, type, cells) {
    return new Column({
      name,
      title,
      type,
      values: type === "text" ? null : cells.map(([value]) => value),
      texts: cells.map((_, row) => row),
      dictionary: cells.map(([, text]) => text),
    });
  }
}

/* An event's rows are those from its `first` to before its `end`. */
class Table {
  constructor(fields) {
    Object.assign(this, fields);
  }

  column(name) {
    return this.columns.find((column) => column.name === name);
  }

  event(name) {
    return this.events.find((event) => event.name === name);
  }

  /* An event's rows as objects. A column that has no cell at all is undefined in them. */
  records(event) {
    return rowsOf(event).map((row) => {
      const record = { row };
      for (const column of this.columns) record[column.name] = column.value(row);
      return record;
    });
  }
}

function rowsOf(event) {
  return event ? Array.from({ length: event.end - event.first }, (_, i) => event.first + i) : [];
}

/* A series is interval, weight, samples, and so on for each interval that has any. */
function sumSeries(series, { first, last }) {
  const amount = { weight: 0, samples: 0 };
  for (let i = 0; i < series?.length; i += 3) {
    if (series[i] < first || series[i] > last) continue;
    amount.weight += series[i + 1];
    amount.samples += series[i + 2];
  }
  return amount;
}

const TABLES = REPORT.tables.map(readTable);
const PARTS = Object.fromEntries(REPORT.parts.map((part) => [part.view, readTable(part)]));
