/* Puts the page together from the data that html.c wrote. */

const NOTE_LABELS = { damage: "Damage", warning: "Warning", info: "Note" };

function noteList(notes) {
  return element("ul.notes", {}, ...notes.map((note) =>
    element(`li.${note.severity}`, {}, element("b", {}, NOTE_LABELS[note.severity]), note.message)));
}

/* The overview has a row for each event, which makes one table. */
function overviewSection(overview) {
  const columns = [{ name: "event", title: "Event", type: "text" }, ...overview.columns];
  const rows = overview.events.map((event) => [event.name, ...event.rows[0]]);
  const table = { ...overview, columns, events: [{ name: "", rows }] };
  return section(table, (event) => new TableView(table, event, FIRST_ROWS));
}

/* Follows the system until it is clicked. */
function themeButton() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const root = document.documentElement;
  const button = element("button.theme", { onclick: () => choose(!root.classList.contains("dark")) });
  const choose = (dark) => {
    root.classList.toggle("dark", dark);
    button.textContent = dark ? "Light" : "Dark";
    document.dispatchEvent(new Event("themechange"));
  };
  system.addEventListener("change", () => choose(system.matches));
  choose(system.matches);
  return button;
}

function showReport({ title, headline, notes, overview, flame, timeline, tables }) {
  const firstRows = tables.length > 1 ? FIRST_ROWS : MORE_ROWS;
  const sections = [
    overview && overview.events.length > 1 && overviewSection(overview),
    timeline && section(timeline, (event) => new TimelineView(timeline, event)),
    flame && section(flame, (event) => new FlameView(flame, event)),
    ...tables.map((table) => section(table, (event) => new TableView(table, event, firstRows))),
  ].filter(Boolean);
  const links = sections.map(({ id }) => element("a", { href: `#${id}` }, id));
  document.title = `${title} - bsdecode`;
  document.body.append(
    element("nav", {}, element("b", {}, "bsdecode"), ...links, themeButton()),
    element("main", {},
      element("h1", {}, title),
      element("p.headline", {}, headline),
      notes.length ? noteList(notes) : null,
      sections.length ? null : element("p.remark", {}, "Nothing to show."),
      ...sections));
}

showReport(JSON.parse(document.getElementById("data").textContent));
