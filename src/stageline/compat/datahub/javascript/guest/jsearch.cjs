// The part of `/MarkLogic/jsearch` that finds documents and values by query or by example.
"use strict";

const { refuse } = require("./state.cjs");
const { Sequence } = require("./values.cjs");

const PAGE = 10;

/**
 * An object whose every other method fails the document.
 * @param {object} methods
 * @returns {any}
 */
const only = (methods) =>
  new Proxy(methods, {
    get: (target, name) =>
      typeof name === "symbol" || name in target ? Reflect.get(target, name) : () => {
        throw refuse(`jsearch's ${name} is not supported`);
      },
  });

/** @param {any} cts */
exports.create = (cts) => {
  /**
   * @param {unknown[]} queries
   * @param {(query: unknown, start: number, end: number, iterator: boolean) => unknown} result
   */
  function search(queries, result, start = 0, end = PAGE) {
    return only({
      where: (/** @type {unknown[]} */ ...more) => search([...queries, ...more.flat()], result, start, end),
      slice: (from = 0, to = from + PAGE) => search(queries, result, from, to),
      result: (type = "value") => result(cts.andQuery(queries), start, end, type === "iterator"),
    });
  }

  /**
   * @param {Iterable<any>} found
   * @param {number} start
   * @param {number} end
   */
  const sliced = (found, start, end) => Iterator.from(found).drop(start).take(Math.max(end - start, 0)).toArray();

  /** @param {unknown[]} queries */
  const within = (queries) => ({
    documents: () =>
      search(queries, (query, start, end, iterator) => {
        const results = sliced(cts.search(query), start, end).map((node, index) => (
          { index: start + index, uri: node.baseURI, document: iterator ? node : node.toObject() ?? node }
        ));
        return {
          results: iterator ? new Sequence(results) : results.length ? results : null,
          estimate: cts.estimate(query),
        };
      }),
    values: (/** @type {any} */ name) =>
      search(queries, (query, start, end, iterator) => {
        const reference = typeof name === "string" ? cts.jsonPropertyReference(name) : name;
        const found = sliced(cts.values(reference, null, null, query), start, end);
        return iterator ? new Sequence(found) : found;
      }),
  });

  return only({
    ...within([]),
    collections: (/** @type {unknown[]} */ ...names) => only(within([cts.collectionQuery(names)])),
    byExample: (/** @type {object} */ example) =>
      cts.andQuery(
        Object.entries(example).map(([name, value]) => {
          if (name.startsWith("$") || value?.constructor === Object) {
            throw refuse("an example with operators or nested objects is not supported");
          }
          return cts.jsonPropertyValueQuery(name, value, "exact");
        }),
      ),
  });
};
