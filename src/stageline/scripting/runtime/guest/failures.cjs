// Turns what a script threw into a message and the user's own line.
"use strict";

const { HostError } = require("./python.cjs");
const { ValueError } = require("./values.cjs");

const FRAME = /^ {4}at (.+):(\d+):(\d+)$/gm;

/** @type {Set<string>} The names of the user's scripts. Frames in any other code are never shown. */
exports.scripts = new Set();

/** @type {[unknown, string, number] | null} */
let lastThrown = null;
/** @type {{owner: string, name: string, methods: string[]} | null} */
let lastMiss = null;

/**
 * Note where a value is thrown, since one that is not an `Error` has no stack.
 * @param {string} script
 * @param {number} line
 * @param {unknown} value
 */
exports.thrown = (script, line, value) => (lastThrown = [value, script, line])[0];

/** Objects made by `api`, which a trace leaves out. */
exports.apis = new WeakSet();

/**
 * Make an object of the script API, so that a call of a method that it lacks lists those that it has.
 * @template {object} T
 * @param {string} owner
 * @param {T} methods
 * @returns {T}
 */
exports.api = (owner, methods) => {
  const watcher = new Proxy({}, {
    get(target, name, receiver) {
      if (typeof name === "string" && !(name in target)) lastMiss = { owner, name, methods: Object.keys(methods) };
      return Reflect.get(target, name, receiver);
    },
  });
  exports.apis.add(methods);
  return Object.setPrototypeOf(methods, watcher);
};

/**
 * An error's `stack`: the innermost frame in a user's script, and none of the runtime's.
 * @param {unknown} error
 * @param {{getFileName(): string, getLineNumber(): number, getColumnNumber(): number}[]} frames
 */
exports.stackText = (error, frames) => {
  const title = Error.prototype.toString.call(error);
  const frame = frames.find((each) => exports.scripts.has(each.getFileName()));
  return frame ? `${title}\n    at ${frame.getFileName()}:${frame.getLineNumber()}:${frame.getColumnNumber()}` : title;
};

/**
 * The innermost place in a user's script on a stack.
 * @param {string} stack
 * @returns {[string | null, number, number]}
 */
function placeIn(stack) {
  for (FRAME.lastIndex = 0;;) {
    const frame = FRAME.exec(stack);
    if (!frame) return [null, 0, 0];
    if (exports.scripts.has(frame[1])) return [frame[1], +frame[2], +frame[3]];
  }
}

/** @param {any} error */
function messageOf(error) {
  if (error instanceof HostError || error instanceof ValueError) return error.message;
  if (typeof error !== "object" || error === null) return String(error);
  if (!(error instanceof Error)) {
    return error.toString === Object.prototype.toString ? JSON.stringify(error) : `${error}`;
  }
  const text = `${error.name}: ${error.message}`;
  if (lastMiss && text.endsWith(`.${lastMiss.name} is not a function`)) {
    return `${text}; ${lastMiss.owner} has ${lastMiss.methods.join(", ")}`;
  }
  return error instanceof EvalError ? `${text}; scripts have no eval and no Function constructor` : text;
}

/**
 * The message, and the script, line and column. A syntax error has the line -1: only Python's parser can place it.
 * @param {any} error
 * @returns {[string, string | null, number, number]}
 */
exports.describe = (error) => {
  try {
    const message = messageOf(error).slice(0, 4000).toWellFormed();
    if (error instanceof SyntaxError && "uncompiled" in error) return [message, `${error.uncompiled}`, -1, 0];
    if (error instanceof Error) return [message, ...placeIn(`${error.stack}`)];
    return lastThrown && Object.is(lastThrown[0], error)
      ? [message, lastThrown[1], lastThrown[2], 0]
      : [message, null, 0, 0];
  } catch {
    return ["the script threw a value that cannot be shown", null, 0, 0];
  }
};

/** Where the running script is now. */
exports.here = () => placeIn(`${new Error().stack}`);
