// Records the statements that run, for scripts that Python has instrumented. Loaded only for a trace.
"use strict";

const batch = require("./batch.cjs");
const { apis } = require("./failures.cjs");
const { call } = require("./python.cjs");

/** @type {{steps: number, items: number, text: number, depth: number}} */
const bounds = call("trace_bounds");
let record = -1, steps = 0, showing = false;
/** @type {unknown} */
let report = null;

/**
 * A value as plain JSON, cut to a size that a person can read.
 * @param {any} value
 * @param {number} depth
 * @returns {unknown}
 */
function show(value, depth) {
  if (typeof value === "string") {
    return (value.length > bounds.text ? `${value.slice(0, bounds.text)}…` : value).toWellFormed();
  }
  if (value === null || typeof value === "boolean" || Number.isFinite(value)) return value;
  if (typeof value === "bigint") return /** @type {any} */ (JSON).rawJSON(String(value));
  if (typeof value !== "object") return typeof value === "function" ? "(function)" : String(value);
  if (depth > bounds.depth) return "…";
  if (typeof value.toJSON === "function") return show(value.toJSON(), depth + (value instanceof Date ? 0 : 1));
  if (value instanceof Error || value instanceof RegExp) return String(value);
  const isList = Array.isArray(value) || value instanceof Set || ArrayBuffer.isView(value);
  const entries = [];
  for (const entry of isList || value instanceof Map ? /** @type {any} */ (value).entries() : Object.entries(value)) {
    if (entries.length === bounds.items) {
      entries.push(["…", "…"]);
      break;
    }
    entries.push([String(entry[0]).toWellFormed(), show(entry[1], depth + 1)]);
  }
  return isList ? entries.map((entry) => entry[1]) : Object.fromEntries(entries);
}

/**
 * @param {string} script
 * @param {number} line
 * @param {Record<string, () => unknown>} variables
 * @param {unknown} [value] Passed through, so that the probe can wrap a condition or a returned value.
 */
batch.hooks.trace = (script, line, variables, value) => {
  const index = batch.index();
  if (index < 0 || showing) return value;
  if (index !== record || report !== batch.report()) record = index, report = batch.report(), steps = 0;
  if (++steps > bounds.steps + 1) return value;
  /** @type {Record<string, unknown>} */
  const shown = {};
  showing = true;
  for (const name in variables) {
    try {
      const current = variables[name]();
      if (current !== undefined && typeof current !== "function" && !apis.has(Object(current))) {
        shown[name] = show(current, 0);
      }
    } catch {
      // It is not in scope yet.
    }
  }
  showing = false;
  batch.report().trace.push([index, script, line, steps > bounds.steps ? null : shown]);
  return value;
};
