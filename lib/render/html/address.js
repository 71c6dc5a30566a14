/* What the reader has chosen lives after the # of the page's address, to be shared and reloaded. */

const address = {
  choices: new URLSearchParams(location.hash.slice(1)),
  onMove: () => {},

  get(key) {
    return this.choices.get(key) ?? "";
  },

  /* An empty value drops its key. */
  after(changes) {
    const choices = new URLSearchParams(this.choices);
    for (const [key, value] of Object.entries(changes)) {
      if (value === "") choices.delete(key);
      else choices.set(key, value);
    }
    return choices;
  },

  write(method, changes) {
    this.choices = this.after(changes);
    try {
      history[method](null, "", `#${this.choices}`);
    } catch {
      /* Browsers refuse this in a sandboxed frame, or when it comes too often. The page works on. */
    }
  },

  /* For a choice that its own section shows. */
  note(changes) {
    this.write("replaceState", changes);
  },

  /* For one that other sections follow. */
  change(changes) {
    this.note(changes);
    this.onMove();
  },

  /* For one that the browser's Back undoes. */
  go(changes) {
    this.write("pushState", changes);
    this.onMove();
  },
};

addEventListener("popstate", () => {
  address.choices = new URLSearchParams(location.hash.slice(1));
  address.onMove(true);
});

/* A real link, which can also be opened in a new tab. */
function link(changes, ...children) {
  const made = element("a", { href: "#", draggable: false }, ...children);
  const aim = () => {
    made.href = `#${address.after(changes)}`;
  };
  made.addEventListener("pointerdown", aim);
  made.addEventListener("focus", aim);
  made.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    address.go(changes);
  });
  return made;
}

function searchBox(label, key, onInput) {
  const box = element("input", {
    type: "search",
    placeholder: label,
    ariaLabel: label,
    value: address.get(key),
  });
  box.addEventListener("input", () => {
    address.note({ [key]: box.value });
    onInput();
  });
  return box;
}

function searchWords(key) {
  return address.get(key).toLowerCase().split(" ").filter(Boolean);
}

function hasWords(text, words) {
  const lower = text.toLowerCase();
  return words.every((word) => lower.includes(word));
}
