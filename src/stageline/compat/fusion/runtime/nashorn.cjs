// Makes this context look like Nashorn inside Fusion, and defines the names that `nashorn.py` writes into scripts.
"use strict";

const batch = require("../../../scripting/runtime/guest/batch.cjs");
const { logger } = require("../../../scripting/runtime/guest/logging.cjs");
const { call } = require("../../../scripting/runtime/guest/python.cjs");
const scripts = require("../../../scripting/runtime/guest/scripts.cjs");
const { ValueError } = require("../../../scripting/runtime/guest/values.cjs");
const { extend, hide, missedMethod, refuse } = require("./java/classes.cjs");
const { itemsOf } = require("./java/collections.cjs");
const packages = require("./java/packages.cjs");

/**
 * What an error means, if it comes from a part of Java that is not here.
 * @param {unknown} error
 */
function gap(error) {
  const method = missedMethod(error), name = packages.missedClass(error);
  if (method && !method.isFusion) return `the method ${method.member} of ${method.owner} is not provided`;
  return name && `the Java class ${name} is not provided`;
}

/**
 * The error, with advice if it is a common mistake.
 * @param {any} error
 */
exports.explained = (error) => {
  const method = missedMethod(error), advice = gap(error);
  if (advice) error.message += `; ${advice}`;
  else if (method?.owner.endsWith("PipelineField")) {
    error.message += "; a PipelineField is not its value: call getValue() on it, or use getFirstFieldValue()";
  } else if (method) error.message += `; a ${method.owner.split(".").at(-1)} has no such method`;
  return error;
};

/** @param {any} error */
function caught(error) {
  const message = gap(error);
  if (message) batch.fail(Object.assign(new ValueError(message), { stack: error.stack }));
}

/** @param {string} from The script whose folder the names are relative to. */
function loader(from) {
  /** @type {Map<string, scripts.Prepared>} */
  const known = new Map();
  return (/** @type {unknown} */ name) => {
    if (typeof name !== "string") return refuse("load takes the name of a file in the pipeline's folder");
    if (name.startsWith("nashorn:")) return undefined;
    try {
      if (!known.has(name)) known.set(name, call("require", from, name));
    } catch (error) {
      refuse(/** @type {Error} */ (error).message);
    }
    return scripts.evaluate(/** @type {scripts.Prepared} */ (known.get(name)));
  };
}

/** @param {string} script The name of the main script. */
exports.install = (script) => {
  require("./java/primitives.cjs").install();
  extend(Object.prototype, {
    $length() {
      return typeof this.length === "function" ? this.length() : this.length;
    },
  });
  hide(globalThis, { ...packages.globals, logger, DSL: {}, load: loader(script), $each: itemsOf, $caught: caught });
};
