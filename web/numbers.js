// Figures as people read them, with the units of the command's text.

/** @param {number} value */
function threeDigits(value) {
  const size = Math.abs(value);
  return size >= 99.95
    ? count(value)
    : size >= 0.1 || size === 0
      ? value.toFixed(size >= 9.995 ? 1 : 2)
      : value.toPrecision(2);
}

/**
 * @param {number} value
 * @param {number} factor
 * @param {string[]} units
 */
function scaled(value, factor, units) {
  let unit = 0;
  for (; Math.abs(value) >= 999.5 && unit + 1 < units.length; ++unit) value /= factor;
  return `${unit === 0 && Number.isInteger(value) ? value : threeDigits(value)} ${units[unit]}`;
}

/** @param {number} ns */
function duration(ns) {
  return scaled(Math.round(ns), 1000, ["ns", "µs", "ms", "s"]);
}

/** @param {number} bytes */
function size(bytes) {
  return scaled(Math.round(bytes), 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
}

/** @param {number} perSecond */
function flopRate(perSecond) {
  return scaled(perSecond / 1e6, 1000, ["MFLOP/s", "GFLOP/s", "TFLOP/s", "PFLOP/s"]);
}

/** @param {number} value */
function count(value) {
  return Math.round(value).toLocaleString("en-US");
}

/** @param {number} share */
function percent(share) {
  return `${(100 * share).toFixed(1)}%`;
}

/** @param {(value: number) => string} format */
function signed(format) {
  return (/** @type {number} */ value) => (value < 0 ? "−" : value > 0 ? "+" : "") + format(Math.abs(value));
}

/** @param {number[]} values */
function sum(values) {
  return values.reduce((total, value) => total + value, 0);
}

/**
 * 0 if there are none.
 * @param {(number | null)[]} values
 */
function largest(values) {
  return values.reduce((/** @type {number} */ most, value) => Math.max(most, value ?? 0), 0);
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}

/**
 * About `wanted` round numbers in the range.
 * @param {number} low
 * @param {number} high
 * @param {number} wanted
 */
function roundTicks(low, high, wanted) {
  const rough = Math.max((high - low) / wanted, 1);
  const power = 10 ** Math.floor(Math.log10(rough));
  const stride = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const ticks = [];
  for (let index = Math.ceil(low / stride); index * stride <= high && ticks.length < 4 * wanted; ++index)
    ticks.push(index * stride);
  return ticks;
}

/** @param {StepColumn} column */
function stepName({ first, last }) {
  return first === null ? "The recording" : first === last ? `Step ${first}` : `Steps ${first}–${last}`;
}
