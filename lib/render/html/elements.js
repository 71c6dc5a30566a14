"use strict";
/* Making elements. Text only ever enters the page as a text node. */

/* element("td.number", {title: "..."}, child, ...): the second argument sets properties. */
function element(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = Object.assign(document.createElement(tag), properties);
  made.classList.add(...classes);
  made.append(...children.filter(Boolean));
  return made;
}

/* For lists that may be too long to pass as arguments. */
function fill(parent, children) {
  const fragment = document.createDocumentFragment();
  children.filter(Boolean).forEach((child) => fragment.append(child));
  parent.replaceChildren(fragment);
  return parent;
}

function button(label, onclick, properties = {}) {
  return element("button", { type: "button", onclick, ...properties }, label);
}

/* Buttons of which one is pressed. `choices` has a label for each value. */
function switcher(label, choices, chosen, onChoose) {
  const buttons = Object.entries(choices).map(([value, text]) =>
    button(
      text,
      ({ target }) => {
        buttons.forEach((each) => {
          each.ariaPressed = each === target;
        });
        onChoose(value);
      },
      { ariaPressed: value === chosen },
    ),
  );
  return element("span.switcher", { role: "group", ariaLabel: label }, ...buttons);
}

/* A line that says what the pointer or the keyboard is on. A screen reader reads each change. */
function detailLine(hint) {
  return element("p.detail", { ariaLive: "polite" }, hint);
}

/* Lets the keyboard reach a picture. `keys` has a function for each key that it takes. */
function takeKeys(picture, label, keys) {
  Object.assign(picture, { tabIndex: 0, role: "application", ariaLabel: label });
  picture.addEventListener("keydown", (event) => {
    if (!Object.hasOwn(keys, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key](event);
  });
  return picture;
}

/* Scrolls just this box, so that the page stays where the reader has it. */
function scrollWithin(box, top) {
  if (top < box.scrollTop + 30 || top > box.scrollTop + box.clientHeight - 40) {
    box.scrollTop = top - box.clientHeight / 2;
  }
}

function clamp(value, least, most) {
  return Math.min(Math.max(value, least), most);
}

function greatest(items, measure) {
  return items.reduce((best, item) => (measure(item) > measure(best) ? item : best), items[0]);
}

function sum(items, measure) {
  return items.reduce((total, item) => total + measure(item), 0);
}

function groupedBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}
