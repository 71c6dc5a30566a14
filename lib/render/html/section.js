/* The frame around a table or a picture. */

const EVENTS_OFFERED = 5;

/* `view` has the `controls` for its heading, and its `content`. */
function section(id, title, view, remark) {
  return element(
    "section",
    { id },
    element(
      "div.heading",
      {},
      element("h2", { tabIndex: -1 }, title),
      element("span.whole", {}, "whole recording"),
      element("div.controls", {}, ...(view.controls ?? [])),
    ),
    ...view.content,
    remark && element("p.remark", {}, remark),
  );
}

/* The frames of a flame graph are known by their rows, which differ from event to event. */
function eventChoice(name) {
  return { event: name, "flame.zoom": "" };
}

function otherEvents(table) {
  if (!table.events.length) return { content: [element("p.remark", {}, "Nothing to show.")] };
  const busiest = table.events
    .toSorted((a, b) => b.observations - a.observations)
    .slice(0, EVENTS_OFFERED);
  const links = busiest.flatMap(({ name }, i) => [i ? ", " : "", link(eventChoice(name), name)]);
  return { content: [element("p.remark", {}, "Nothing for this event. See ", ...links, ".")] };
}

/* `draw(event)` gives the view, if the table has the event. */
function eventSection(table, eventName, draw, id = table.view) {
  const event = table.event(eventName);
  return section(id, table.title, event ? draw(event) : otherEvents(table), table.remark);
}
