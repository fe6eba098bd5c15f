// The driver for conditions and `{{ }}` expressions. One context serves all of a pipeline's.
"use strict";

const batch = require("./batch.cjs");
const scripts = require("./scripts.cjs");

/**
 * @typedef {{script: scripts.Prepared, names: string[], condition: boolean}} Expression
 * Its code is a function of the values that `names` name.
 */

/**
 * @param {(record: any, names: string[]) => unknown[]} bind Gives the values of an expression's names.
 * @returns {batch.Driver}
 */
exports.driver = (bind) => {
  /** @type {Map<string, (...values: unknown[]) => unknown>} */
  const compiled = new Map();
  /** @type {Expression} */
  let expression;
  /** @type {((...values: unknown[]) => unknown) | undefined} */
  let evaluate;
  return {
    begin(chosen) {
      expression = chosen;
      evaluate = compiled.get(chosen.script.code);
    },
    handle(record) {
      if (!evaluate) {
        compiled.set(
          expression.script.code,
          evaluate = /** @type {() => unknown} */ (scripts.evaluate(expression.script)),
        );
      }
      const value = evaluate(...bind(record, expression.names));
      batch.emitLine(expression.condition ? (value ? "true" : "false") : batch.encode(value));
    },
  };
};

exports.create = () => exports.driver((record, names) => names.includes("meta") ? [record, batch.meta()] : [record]);
