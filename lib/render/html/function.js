/* All that the page has on one function. It takes the place of the report until the reader goes back. */

function rowsAbout(table, event, code) {
  const places = table.columns.filter(({ name, title }) => !title && /(^|_)function$/.test(name));
  return rowsOf(event).filter((row) => places.some((column) => column.value(row) === code.number));
}

/* Those of the table of functions, or for one that it lacks, that of the stacks. */
function functionFigures(code, eventName) {
  const table = TABLES.find(({ view }) => view === "functions");
  const rows = table ? rowsAbout(table, table.event(eventName), code) : [];
  const total = relativesOf(eventName).get(code);
  const figures =
    rows.length === 1 && table.column("label").text(rows[0]).startsWith(code.name)
      ? table.columns
          .filter((column) => ["share", "inclusive_share", "samples"].includes(column.name))
          .map((column) => [column.title, column.text(rows[0])])
      : [["Inclusive", total && percent(total.share)]];
  return figures
    .filter(([, text]) => text)
    .map(([title, text]) => element("span", {}, `${title} `, element("b", {}, text)));
}

function relatedSections(code, eventName) {
  return TABLES.flatMap((table) => {
    const event = table.event(eventName);
    const rows = rowsAbout(table, event, code);
    if (table.view === "lines" || rows.length < (table.view === "functions" ? 2 : 1)) return [];
    const id = `own-${table.view}`;
    const view = new TableView(table, event, { id, rows, firstRows: 6 });
    const remark =
      event.total_rows > event.counted_rows &&
      `Only those among the page's top ${quantity(event.counted_rows, "row")} (see --top).`;
    return [section(id, table.title, view, remark)];
  });
}

function showFunction(holder, code, eventName) {
  const { view, made } = codeSection(code, eventName);
  const title = element(
    "h1.function",
    { tabIndex: -1 },
    code.name,
    element("span.faint", {}, inlinedMark(code)),
  );
  const findInFlame = () => {
    address.go(addressOf());
    flameView.search.searchFor(code.name);
  };
  const inFlame =
    relativesOf(eventName).has(code) &&
    PARTS.flame?.event(eventName) &&
    button("Find it in the flame graph", findInFlame, { className: "link" });
  fill(holder, [
    element("p.back", {}, link(addressOf(), "\u2190 Back to the report")),
    title,
    element(
      "p.headline.figures",
      {},
      code.file && element("span", {}, code.file),
      ...functionFigures(code, eventName),
      inFlame,
    ),
    relativesSections(code, eventName),
    made,
    ...relatedSections(code, eventName),
  ]);
  title.focus({ preventScroll: true });
  scrollTo(0, 0);
  view?.arrive();
  if (view?.wanted.length) made.querySelector(".chosen")?.scrollIntoView({ block: "nearest" });
}
