// Lookup tables. Keys go to Python one by one until it sends the whole table over.
"use strict";

const { api } = require("./failures.cjs");
const { call } = require("./python.cjs");
const values = require("./values.cjs");

/** @type {Map<string, Map<string, string | [string]>>} Text values as they are; others in the wire encoding. */
const tables = new Map();

/**
 * Take in a part of a table.
 * @param {string} name
 * @param {string} text
 * @param {boolean} isFirst
 */
exports.load = (name, text, isFirst) => {
  if (isFirst) tables.set(name, new Map());
  const table = /** @type {Map<string, string | [string]>} */ (tables.get(name));
  const [keys, entries] = JSON.parse(text);
  for (let index = 0; index < keys.length; index++) table.set(keys[index], entries[index]);
};

/** @param {unknown} key */
const isSimple = (key) => typeof key === "string" || Number.isSafeInteger(key);

/** @param {string | [string] | undefined} entry */
const valueOf = (entry) => typeof entry === "string" ? entry : entry ? values.decode(entry[0])[0] : null;

/** @param {string} name */
exports.open = (name) =>
  api("a lookup", {
    /** @param {...any} args */
    lookup(...args) {
      const table = tables.get(name);
      if (table && args.length === 1 && isSimple(args[0])) return valueOf(table.get(`${args[0]}`));
      const keys = args.length === 1 ? args[0] : args;
      if (!table || !Array.isArray(keys) || !keys.every(isSimple)) return call("lookup", name, args);
      return Object.fromEntries(
        keys.filter((key) => table.has(`${key}`)).map((key) => [key, valueOf(table.get(`${key}`))]),
      );
    },
  });
