// Synchronous calls to the Python side.
"use strict";

const { bridge } = require("./boot.cjs");
const values = require("./values.cjs");

/** An error that Python reported. Its message is already written for the user. */
class HostError extends Error {}

/**
 * Call one of the stage's host functions. Arguments and the result are record values.
 * @param {string} method
 * @param {...unknown} args
 * @returns {any}
 */
exports.call = (method, ...args) => {
  const reply = values.decode(bridge.ask(method, values.encode(args)));
  if ("error" in reply) throw new HostError(reply.error);
  return reply.value;
};

exports.HostError = HostError;
