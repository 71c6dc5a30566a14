"use strict";
/* Making elements and formatting figures. Text only ever enters the page as a text node. */

/* element("td.number", {title: "..."}, child, ...): the second argument sets properties. */
function element(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = Object.assign(document.createElement(tag), properties);
  made.classList.add(...classes);
  made.append(...children.filter((child) => child !== null));
  return made;
}

function fill(parent, children) {
  const fragment = document.createDocumentFragment();
  children.forEach((child) => fragment.append(child));
  parent.replaceChildren(fragment);
}

function grouped(count) {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}

function quantity(count, noun) {
  return `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
}

function percent(value) {
  return `${value.toFixed(2)}%`;
}

/* With the digits that tell times `step` apart, or else three. */
function duration(nanoseconds, step = 0) {
  const power = Math.min(3, Math.floor(Math.log10(Math.max(nanoseconds, 1)) / 3));
  const scale = 1000 ** power;
  const value = nanoseconds / scale;
  const needed = step ? Math.ceil(Math.log10(scale / step) - 1e-9) : 2 - Math.floor(Math.log10(value));
  return `${value.toFixed(power ? Math.max(needed, 0) : 0)} ${["ns", "\u00b5s", "ms", "s"][power]}`;
}

/* A table's rows of one event, as objects. */
function recordsOf(table, event) {
  return event.rows.map((row) =>
    Object.fromEntries(table.columns.map((column, i) => [column.name, row[i]])));
}

function searchBox(label, onInput) {
  const box = element("input", { type: "search", placeholder: label, ariaLabel: label });
  box.addEventListener("input", () => onInput(box.value.toLowerCase()));
  return box;
}

/*
 * A titled section that shows one event at a time, the busiest first. `draw(event)` returns the
 * controls and the content for it.
 */
function section(table, draw) {
  const controls = element("div.controls");
  const content = element("div");
  const show = (event) => {
    const drawn = draw(event);
    fill(controls, drawn.controls);
    fill(content, drawn.content);
  };
  const events = table.events;
  const busiest = events.reduce((a, b) => (b.observations > a.observations ? b : a), events[0]);
  let chooser = element("span.event", {}, busiest ? busiest.name : "");
  if (events.length > 1) {
    chooser = element("select", { ariaLabel: "Event" });
    fill(chooser, events.map((event) => element("option", { selected: event === busiest }, event.name)));
    chooser.addEventListener("change", () => show(events[chooser.selectedIndex]));
  }
  if (busiest) show(busiest);
  else content.append(element("p.remark", {}, "Nothing to show."));
  return element("section", { id: table.view },
    element("div.heading", {}, element("h2", {}, table.title), chooser, controls),
    content,
    table.remark ? element("p.remark", {}, table.remark) : null);
}
