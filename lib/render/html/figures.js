/* Sums as text. These round as cells.c and buffer.c do, so that they agree with a terminal. */

function grouped(count) {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}

function quantity(count, noun) {
  return `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
}

function shareOf(part, whole) {
  return whole ? (100 * part) / whole : 0;
}

function percent(share) {
  return `${(Math.round(share * 100) / 100).toFixed(2)}%`;
}

/* As printf, which unlike toFixed takes an exact half to the even digit. */
function printed(value, decimals) {
  const isHalf = (value * 2 ** (decimals + 1)) % 2 === 1;
  const below = Math.floor(value * 10 ** decimals);
  return (isHalf && below % 2 === 0 ? below / 10 ** decimals : value).toFixed(decimals);
}

/* With the digits that tell times `step` apart, or else three. */
function duration(nanoseconds, step = 0) {
  let [value, power] = [nanoseconds, 0];
  for (; value >= 1000 && power < 3; power++) value /= 1000;
  const decimals = step
    ? Math.ceil(Math.log10(1000 ** power / step) - 1e-9)
    : (value < 100) + (value < 10);
  return `${printed(value, power ? Math.max(decimals, 0) : 0)} ${["ns", "us", "ms", "s"][power]}`;
}

/* A BigInt of nanoseconds, as --time takes it. */
function seconds(time) {
  return `${time / 1000000000n}.${String(time % 1000000000n).padStart(9, "0")}`;
}

function isWaiting(event) {
  return event.name.startsWith("offcpu-time");
}

function amountText(event, { weight, samples }) {
  return isWaiting(event)
    ? `${duration(weight)} in ${quantity(samples, "wait")}`
    : quantity(samples, "sample");
}
