// Loggers for scripts.
"use strict";

const batch = require("./batch.cjs");
const { api } = require("./failures.cjs");

/**
 * A value as it reads in a log line.
 * @param {any} value
 * @returns {string}
 */
function text(value) {
  if (typeof value !== "object" || value === null) return String(value);
  try {
    const ownText = typeof value.toString === "function" && value.toString !== Object.prototype.toString;
    if (ownText && value.toString !== Array.prototype.toString) return String(value);
    return JSON.stringify(value, (_, item) => typeof item === "bigint" ? String(item) : item);
  } catch {
    return Object.prototype.toString.call(value);
  }
}

/**
 * SLF4J's way: each `{}` takes the next argument. Those left over, such as an exception, follow the message.
 * @param {unknown} message
 * @param {unknown[]} args
 */
function format(message, args) {
  let used = 0;
  const filled = text(message).replace(
    /\\?\{\}/g,
    (found) => used >= args.length ? found : found.length > 2 ? "{}" : text(args[used++]),
  );
  return [filled, ...args.slice(used).map(text)].join(" ");
}

/** @param {string} level */
const shows = (level) => batch.settings.levels.includes(level);

/**
 * @param {string} level
 * @returns {(message?: unknown, ...args: unknown[]) => void}
 */
const writer = (level) => shows(level) ? (message = "", ...args) => batch.log(level, format(message, args)) : () => {};

exports.logger = api("the logger", {
  trace: writer("trace"),
  debug: writer("debug"),
  info: writer("info"),
  warn: writer("warn"),
  error: writer("error"),
  isTraceEnabled: () => shows("trace"),
  isDebugEnabled: () => shows("debug"),
  isInfoEnabled: () => shows("info"),
  isWarnEnabled: () => shows("warn"),
  isErrorEnabled: () => shows("error"),
});

exports.text = text;
