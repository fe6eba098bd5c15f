// Runs a user's script, and the helper modules that it requires.
"use strict";

const batch = require("./batch.cjs");
const { bridge } = require("./boot.cjs");
const failures = require("./failures.cjs");
const { call } = require("./python.cjs");

/**
 * @typedef {object} Prepared A script as Python sends it.
 * @property {string} name
 * @property {string} code
 * @property {boolean} typescript
 * @property {boolean} promises Whether it may use promises.
 * @property {boolean} modular Whether it uses `require` or `exports`.
 * @property {boolean} traced
 */

/** @type {Map<string, {exports: unknown}>} */
const modules = new Map();

batch.hooks.thrown = failures.thrown;

/**
 * Run a script as global code, or compile it as a CommonJS module's function. Gives its completion value.
 * @param {Prepared} script
 * @param {boolean} [asModule]
 */
function evaluate(script, asModule = false) {
  failures.scripts.add(script.name);
  if (script.promises) batch.expectPromises();
  if (script.traced) require("./trace.cjs");
  return bridge.evaluate(script.code, script.name, script.typescript, asModule);
}

/**
 * The `require` of the script with this name.
 * @param {string} from
 */
function requireFrom(from) {
  /** @type {Map<string, {exports: unknown}>} */
  const known = new Map();
  return (/** @type {string} */ specifier) => {
    let module = known.get(specifier);
    if (!module) {
      /** @type {Prepared} */
      const script = call("require", from, String(specifier));
      module = modules.get(script.name);
      if (!module) {
        modules.set(script.name, module = { exports: {} });
        try {
          evaluate(script, true).call(module.exports, module.exports, requireFrom(script.name), module);
        } catch (error) {
          modules.delete(script.name);
          throw error;
        }
      }
      known.set(specifier, module);
    }
    return module.exports;
  };
}

/**
 * Run a stage's own script, and give its completion value and what it exports.
 * @param {Prepared} script
 * @returns {{value: any, exports: any}}
 */
exports.run = (script) => {
  const module = { exports: {} };
  if (script.modular) Object.assign(globalThis, { module, exports: module.exports, require: requireFrom(script.name) });
  const value = evaluate(script);
  return { value, exports: module.exports };
};

/**
 * The value of a global name, be it declared with `function`, `var`, `let` or `const`.
 * @param {string} name
 */
exports.global = (name) =>
  bridge.evaluate(`typeof ${name} === "undefined" ? undefined : ${name}`, "stageline:", false, false);

exports.evaluate = evaluate;
exports.requireFrom = requireFrom;
