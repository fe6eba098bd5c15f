// The `context` that a script is given.
"use strict";

const batch = require("./batch.cjs");
const { api } = require("./failures.cjs");
const { logger } = require("./logging.cjs");
const { call } = require("./python.cjs");
const values = require("./values.cjs");

/** @param {unknown} value */
function amount(value) {
  const number = typeof value === "bigint" ? Number(value) : value;
  if (typeof number === "number" && Number.isFinite(number)) return number;
  throw new values.ValueError(`a metric's value must be a number, not ${String(value)}`);
}

/** @type {(name: string, by?: number) => void} */
function count(name, by = 1) {
  const { counters } = batch.report();
  counters[name] = (counters[name] ?? 0) + amount(by);
}

/** @type {(name: string, value: number) => void} */
function gauge(name, value) {
  batch.report().gauges[name] = amount(value);
}

const metrics = api("the metrics object", {
  count,
  countLong: count,
  gauge,
  pipelineCount: count,
  pipelineGauge: gauge,
});

const params = new Map(Object.entries(batch.settings.params));

/** @param {[string, string]} pair */
const entry = ([key, value]) => Object.assign([key, value], { key, value, getKey: () => key, getValue: () => value });

function iterator() {
  const entries = [...params].map(entry);
  return { hasNext: () => entries.length > 0, next: () => entries.shift() };
}

const args = api("the arguments object", {
  get: (/** @type {string} */ name) => params.get(name) ?? null,
  has: (/** @type {string} */ name) => params.has(name),
  iterator,
  forEach: (/** @type {(entry: unknown) => void} */ visit) => [...params].map(entry).forEach((item) => visit(item)),
  [Symbol.iterator]: () => [...params].map(entry).values(),
});

/**
 * @param {(name: string) => object} open
 * @returns {(name: string) => any}
 */
function cached(open) {
  const opened = new Map();
  return (name) => opened.get(name) ?? opened.set(name, open(name)).get(name);
}

const getLookup = cached((name) => {
  call("open_lookup", name);
  return require("./lookups.cjs").open(name);
});

const getResource = cached((name) => {
  /** @type {string[]} */
  const methods = call("open_resource", name);
  if (methods.join() === "lookup") return getLookup(name);
  const bound = methods.map((
    method,
  ) => [method, (/** @type {unknown[]} */ ...given) => call("resource", name, method, given)]);
  return api(`the resource "${name}"`, Object.fromEntries(bound));
});

exports.context = api("context", {
  getArguments: () => args,
  getLogger: () => logger,
  getLookup,
  getMeta: () => ({ ...batch.meta() }),
  getMetrics: () => metrics,
  getResource,
});
