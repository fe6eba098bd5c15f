// The driver for conditions and `{{ }}` expressions that use Fusion's names.
"use strict";

const batch = require("../../../scripting/runtime/guest/batch.cjs");
const { driver } = require("../../../scripting/runtime/guest/expressions.cjs");
const context = require("./context.cjs");
const { documentOf } = require("./document.cjs");
const nashorn = require("./nashorn.cjs");

/** @type {(record: any, names: string[]) => unknown[]} The values, in the order of the names in `dialect.py`. */
function bind(record, names) {
  context.reset();
  const isQuery = names.includes("request") || names.includes("response");
  const { request, response } = isQuery ? require("./query.cjs").exchangeOf(record) : { request: null, response: null };
  const meta = names.includes("meta") ? batch.meta() : null;
  return [record, meta, documentOf(record, false), context.ctx, context.ctx, request, response];
}

/** @returns {batch.Driver} */
exports.create = () => {
  nashorn.install("<expression>");
  const { begin, handle } = driver(bind);
  return {
    begin,
    handle(record) {
      try {
        handle(record);
      } catch (error) {
        throw nashorn.explained(error);
      }
    },
  };
};
