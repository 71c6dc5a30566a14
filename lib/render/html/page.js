/* Puts the page together, and keeps it in step with its address. */

const NOTE_LABELS = { damage: "Damage", warning: "Warning", info: "Note" };
const NOTES_SHOWN = 3;

function noteItem({ severity, message }) {
  return element(`li.${severity}`, {}, element("b", {}, NOTE_LABELS[severity]), message);
}

/* The gravest come first. */
function noteList(notes) {
  const [first, rest] =
    notes.length > NOTES_SHOWN + 1
      ? [notes.slice(0, NOTES_SHOWN), notes.slice(NOTES_SHOWN)]
      : [notes, []];
  return element(
    "div",
    {},
    element("ul.notes", {}, ...first.map(noteItem)),
    rest.length &&
      element(
        "details",
        {},
        element("summary", {}, `${rest.length} more notes`),
        element("ul.notes", {}, ...rest.map(noteItem)),
      ),
  );
}

/* Follows the system until it is clicked. */
function themeButton() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const root = document.documentElement;
  const made = button("", () => choose(!root.classList.contains("dark")), { className: "theme" });
  const choose = (dark) => {
    root.classList.toggle("dark", dark);
    made.textContent = dark ? "Light" : "Dark";
    timelineView?.draw();
  };
  system.addEventListener("change", () => choose(system.matches));
  choose(system.matches);
  return made;
}

/* Those of the address, less the ones that are about a single function. */
function reportChoices() {
  return address.after({ ...addressOf(), code: "" });
}

class Page {
  constructor() {
    const sources = [...TABLES, PARTS.flame, PARTS.changes, PARTS.summary].filter(
      (table) => table?.events.length,
    );
    this.eventNames = new Set(sources.flatMap(({ events }) => events.map(({ name }) => name)));
    /* The other tables look the same for any event, so they have no say. */
    const lead =
      TABLES.find((table) => table.events.length > 1 && !isEventList(table)) ?? sources[0];
    this.usualEvent = lead ? greatest(lead.events, (event) => event.observations).name : "";
    this.chooser = fill(
      element("select", { ariaLabel: "Event" }),
      [...this.eventNames].map((name) => element("option", { value: name }, name)),
    );
    this.chooser.addEventListener("change", () => address.change(eventChoice(this.chooser.value)));
    this.links = element("span.links");
    this.sections = element("div");
    this.report = element(
      "main",
      {},
      element("h1", {}, REPORT.title),
      element("p.headline", {}, REPORT.headline),
      element("ul.findings", {}, ...REPORT.findings.map((finding) => element("li", {}, finding))),
      noteList(REPORT.notes),
      this.sections,
    );
    this.detail = element("main", { id: "function", hidden: true });
    const event =
      this.eventNames.size > 1
        ? element("label", {}, "Event ", this.chooser)
        : element("span.event", { title: this.usualEvent }, this.usualEvent);
    document.body.append(
      element("nav", {}, element("b", {}, "bsdecode"), event, this.links, themeButton()),
      this.report,
      this.detail,
    );
    addEventListener("keydown", ({ key, defaultPrevented, target }) => {
      if (key === "Escape" && !defaultPrevented && !target.matches("input") && chosenFunction())
        address.go(addressOf());
    });
    address.onMove = (isFromOutside) => this.follow(isFromOutside);
    this.follow();
  }

  /* These two follow the span. */
  pictureSections(eventName) {
    const flame =
      PARTS.flame &&
      section(
        "flame",
        PARTS.flame.title,
        PARTS.flame.event(eventName)
          ? (flameView = new FlameView(eventName))
          : otherEvents(PARTS.flame),
      );
    const sections = [spanSection(eventName), flame].filter(Boolean);
    if (PARTS.activity?.event(eventName)) sections.forEach((each) => each.classList.add("timed"));
    return sections;
  }

  changeSection(eventName) {
    return eventSection(
      PARTS.changes,
      eventName,
      (event) => {
        const view = new ChangeView(PARTS.changes, event);
        TABLES[0].columns.filter(isName).forEach((column) => view.attract(column));
        return view;
      },
      "flame",
    );
  }

  build(eventName) {
    const { summary, activity, timeline, changes } = PARTS;
    timelineView = timeline?.events.length ? new TimelineView(timeline) : null;
    this.pictures = element("div", {}, ...this.pictureSections(eventName));
    fill(this.sections, [
      summary?.events.length > 1 &&
        section("summary", summary.title, eventList(summary, EVENTS_OFFERED)),
      activity && eventSection(activity, eventName, (event) => new ActivityView(activity, event)),
      timeline &&
        section("timeline", timeline.title, timelineView ?? { content: [] }, timeline.remark),
      this.pictures,
      changes && this.changeSection(eventName),
      ...TABLES.map((table) => tableSection(table, eventName)),
    ]);
    if (!this.sections.querySelector("section"))
      this.sections.append(element("p.remark", {}, "Nothing to show."));
  }

  listSections(holder) {
    fill(
      this.links,
      [...holder.querySelectorAll("section")].map((target) =>
        button(
          target.id.replace("own-", ""),
          () => {
            target.scrollIntoView();
            target.querySelector("h2").focus({ preventScroll: true });
          },
          { className: "link" },
        ),
      ),
    );
  }

  /* Builds no more than has changed, so that the rest keeps its scrolling and its focus. */
  followInReport(eventName, isFromOutside) {
    const [shown, choices] = [this.shown, reportChoices()];
    if (eventName !== shown?.eventName || (isFromOutside && `${choices}` !== `${shown.choices}`))
      this.build(eventName);
    else if (choices.get("span") !== shown.choices.get("span"))
      fill(this.pictures, this.pictureSections(eventName));
    this.shown = { eventName, choices };
  }

  follow(isFromOutside) {
    const eventName = this.eventNames.has(address.get("event"))
      ? address.get("event")
      : this.usualEvent;
    const [code, wasInReport] = [chosenFunction(), !this.report.hidden];
    if (code && wasInReport) this.left = { top: scrollY, focus: document.activeElement };
    if (code && wasInReport && this.shown && !isFromOutside) this.shown.choices = reportChoices();
    this.chooser.value = eventName;
    document.body.classList.toggle("narrowed", !!chosenSpan());
    this.report.hidden = !!code;
    this.detail.hidden = !code;
    if (code) {
      showFunction(this.detail, code, eventName);
    } else {
      this.detail.replaceChildren();
      if (!wasInReport) scrollTo(0, this.left.top);
      if (!wasInReport) this.left.focus.focus({ preventScroll: true });
      this.followInReport(eventName, isFromOutside);
    }
    this.listSections(code ? this.detail : this.report);
    document.title = `${code ? `${code.short} - ` : ""}${REPORT.title} - bsdecode`;
  }
}

/* A page that has gone wrong must not look like a report with little in it. */
addEventListener("error", ({ message }) => {
  document.body.prepend(
    element("p.failure", { role: "alert" }, `This page has failed: ${message}`),
  );
});

history.scrollRestoration = "manual";
new Page();
