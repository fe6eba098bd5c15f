// The driver of the `javascript_query` stage.
"use strict";

const batch = require("../../../scripting/runtime/guest/batch.cjs");
const context = require("./context.cjs");
const program = require("./program.cjs");
const { exchangeOf, recordAfter } = require("./query.cjs");

/**
 * @param {program.Options} options
 * @returns {batch.Driver}
 */
exports.create = (options) => {
  const run = program.load(options, ["request", "response"]);
  const lasting = new Set(Object.keys(globalThis));
  return {
    handle(record) {
      // A variable that the script did not declare is a global, and would carry one request's value into the next.
      for (const name of Object.keys(globalThis)) {
        if (!lasting.has(name) && !Reflect.deleteProperty(globalThis, name)) Reflect.set(globalThis, name, undefined);
      }
      context.reset();
      const exchange = exchangeOf(record);
      batch.emitLine(batch.encode(recordAfter(record, exchange, run(exchange.request, exchange.response))));
      context.save();
    },
  };
};
