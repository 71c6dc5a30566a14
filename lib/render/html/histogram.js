/* Latency histograms. A cell is [[least value, count], ...], with four bins to a power of two. */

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

function bars(counts, describe) {
  const tallest = Math.max(...counts, 1);
  return counts.map((count, i) => {
    const bar = element("i");
    /* The tail is what matters, so one slow access must still show. */
    bar.style.height = count ? `max(2px, ${(100 * count) / tallest}%)` : "0";
    return element("span", describe ? { title: describe(count, i) } : {}, bar);
  });
}

function sparkline(cell, range) {
  return element("div.bars.spark", {}, ...bars(binCounts([cell], range)));
}

/* The sum of the cells. */
function histogram(column, cells, range, subject) {
  const isTime = column.name.startsWith("duration");
  const format = isTime ? duration : grouped;
  const counts = binCounts(cells, range);
  const total = counts.reduce((a, b) => a + b, 0);
  const describe = (count, i) =>
    `${format(binStart(range.first + i))} to below ${format(binStart(range.first + i + 1))}: ` +
    `${grouped(count)} (${percent((100 * count) / Math.max(total, 1))})`;
  const every = Math.ceil(counts.length / 10);
  const labels = counts.map((_, i) =>
    element("span", {}, i % every || i + every > counts.length ? "" : format(binStart(range.first + i))));
  return element("figure.histogram", {},
    element("figcaption", {},
      `${isTime ? "Durations" : "Latencies in cycles"} of ${subject}: ${grouped(total)} timed`),
    element("div.bars", {}, ...bars(counts, describe)),
    element("div.axis", {}, ...labels));
}
