/* The search box of a flame graph. It marks frames, and leads to them in the order of their width. */

class FlameSearch {
  /* `find(words)` gives a test of frames, and `report(matches, words)` says what was found. */
  constructor(graph, find, report) {
    Object.assign(this, { graph, find, report, visited: -1 });
    this.box = searchBox("Search frames", "flame.search", () => this.run(true));
    this.box.addEventListener("keydown", ({ key }) => key === "Enter" && this.next());
    this.status = element("span.status", { role: "status" });
    this.nextButton = button("Next match", () => this.next());
    this.controls = [this.status, this.nextButton, graph.reset, this.box];
  }

  run(scrolls = false) {
    const [graph, words] = [this.graph, searchWords("flame.search")];
    const isMatch = words.length ? this.find(words) : () => false;
    graph.matches = graph.frames
      .filter((frame) => frame.weight && isMatch(frame))
      .sort((a, b) => b.weight - a.weight);
    this.visited = -1;
    this.status.textContent = this.report(graph.matches, words);
    this.nextButton.hidden = !graph.matches.length;
    graph.draw();
    if (!scrolls || !graph.matches.length) return;
    const inView = graph.matches.find((frame) => graph.boxes.has(frame));
    if (inView) graph.point(inView);
    else this.next();
  }

  next() {
    const { matches } = this.graph;
    if (matches.length)
      this.graph.reveal(matches[(this.visited = (this.visited + 1) % matches.length)]);
  }

  searchFor(text) {
    address.note({ "flame.search": (this.box.value = text) });
    this.run();
    this.next();
    this.box.closest("section").scrollIntoView();
  }
}

/* A match inside a match is not counted again. */
function weightOfMatches(frames, matches) {
  const [marked, covered] = [new Set(matches), new Set()];
  let weight = 0;
  for (const frame of frames) {
    if (marked.has(frame) && !covered.has(frame.parent)) weight += frame.weight;
    if (marked.has(frame) || covered.has(frame.parent)) covered.add(frame);
  }
  return weight;
}
