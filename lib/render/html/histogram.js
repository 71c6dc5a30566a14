/* Bar charts, and histograms. A cell is [[least value, count], ...], four bins to a power of two. */

function binIndex(value) {
  if (value < 8) return value;
  const power = BigInt(value).toString(2).length - 1;
  return 4 * (power - 2) + Math.floor(value / 2 ** (power - 2));
}

function binStart(index) {
  return index < 8 ? index : (4 + (index % 4)) * 2 ** (Math.floor(index / 4) - 1);
}

/* The first and last bin of any cell, so that all rows share one axis. */
function binRange(cells) {
  const range = { first: Infinity, last: 0 };
  for (const cell of cells.filter(Boolean)) {
    range.first = Math.min(range.first, binIndex(cell[0][0]));
    range.last = Math.max(range.last, binIndex(cell[cell.length - 1][0]));
  }
  return range;
}

function binCounts(cells, range) {
  const counts = new Array(Math.max(range.last - range.first + 1, 0)).fill(0);
  for (const cell of cells.filter(Boolean)) {
    for (const [least, count] of cell) counts[binIndex(least) - range.first] += count;
  }
  return counts;
}

function bars(counts) {
  const tallest = Math.max(...counts, 1);
  return element(
    "span.bars",
    {},
    ...counts.map((count) => {
      const bar = element("i");
      /* The tail is what matters, so one slow access must still show. */
      bar.style.height = count ? `max(2px, ${(100 * count) / tallest}%)` : "0";
      return element("span", {}, bar);
    }),
  );
}

/* Bars with an axis of counts at their left, and some of `labelOf(i)` below. */
function barChart(counts, labelOf) {
  const tallest = Math.max(...counts, 1);
  const every = Math.ceil(counts.length / 9);
  const levels = tallest % 2 ? [tallest, 0] : [tallest, tallest / 2, 0];
  const plot = bars(counts);
  const chart = element(
    "div.chart",
    {},
    element("div.counts", {}, ...levels.map((level) => element("span", {}, grouped(level)))),
    plot,
    element(
      "div.axis",
      {},
      ...counts.map((_, i) =>
        element("span", {}, i % every || i + every > counts.length ? "" : labelOf(i)),
      ),
    ),
  );
  return { chart, plot };
}

function markBar(plot, index) {
  plot.querySelector(".cursor")?.classList.remove("cursor");
  plot.children[index].classList.add("cursor");
}

/* The sum of the cells. */
function histogram(column, cells, range, subject) {
  const isTime = column.name.startsWith("duration");
  const edge = (i) => (isTime ? duration : grouped)(binStart(range.first + i));
  const counts = binCounts(cells, range);
  const total = sum(counts, (count) => count);
  const { chart, plot } = barChart(counts, edge);
  const detail = detailLine("Point at a bar, or use the arrow keys.");
  const used = counts.flatMap((count, i) => (count ? [i] : []));
  let cursor = -1;
  const point = (i = cursor) => {
    if (i < 0) return;
    markBar(plot, (cursor = i));
    detail.textContent = `${edge(i)} to below ${edge(i + 1)}: ${grouped(counts[i])} (${percent(shareOf(counts[i], total))})`;
  };
  [...plot.children].forEach((bar, i) => bar.addEventListener("pointerenter", () => point(i)));
  const caption = `${isTime ? "Durations" : "Latencies in cycles"} of ${subject}: ${grouped(total)} timed`;
  takeKeys(plot, caption, {
    ArrowLeft: () => point(used.findLast((i) => i < cursor)),
    ArrowRight: () => point(used.find((i) => i > cursor)),
    Home: () => point(used[0]),
    End: () => point(used.at(-1)),
  });
  return element("figure.histogram", {}, element("figcaption", {}, caption), chart, detail);
}
