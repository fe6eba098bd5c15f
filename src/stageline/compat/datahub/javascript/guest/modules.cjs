// `require`, for a project's modules in any language and for the server's libraries.
"use strict";

const { call } = require("../../../../scripting/runtime/guest/python.cjs");
const scripts = require("../../../../scripting/runtime/guest/scripts.cjs");
const crossing = require("./crossing.cjs");

/** @type {Map<string, any>} What Python said of each importer's each specifier. */
const described = new Map();
/** @type {Map<string, any>} */
const compiled = new Map();
/** @type {Map<string, {exports: any}>} */
const loaded = new Map();

/** @type {Record<string, () => unknown>} The server's libraries, by our names for them. */
const server = {};
exports.server = server;

/**
 * @param {string | null} from
 * @param {string} specifier
 */
exports.describe = (from, specifier) => {
  const key = `${from}\0${specifier}`;
  if (!described.has(key)) described.set(key, call("module", from, specifier));
  return described.get(key);
};

/** @param {string | null} from */
exports.requireFrom = (from) => (/** @type {string} */ specifier) =>
  exports.load(exports.describe(from, String(specifier)));

/**
 * @param {any} script
 * @returns {any}
 */
exports.load = (script) => {
  let loading = loaded.get(script.name);
  if (loading) return loading.exports;
  loaded.set(script.name, loading = { exports: {} });
  try {
    if (script.server) loading.exports = server[script.name]();
    else if (script.foreign) loading.exports = foreign(script.name);
    else {
      if (!compiled.has(script.name)) compiled.set(script.name, scripts.evaluate(script, true));
      compiled.get(script.name).call(loading.exports, loading.exports, exports.requireFrom(script.name), loading);
    }
  } catch (error) {
    loaded.delete(script.name);
    throw error;
  }
  return loading.exports;
};

/** Have every module run again when it is next required, as it does in each of MarkLogic's requests. */
exports.forget = () => loaded.clear();

/** @param {string} module */
function foreign(module) {
  const { functions, variables } = crossing.ask("exports", module);
  for (const [name, listed] of Object.entries(functions)) {
    variables[name] = (/** @type {any[]} */ ...args) => {
      const lowered = args.map(crossing.lower);
      const maps = [...args.keys()].filter((at) =>
        args[at] && lowered[at] === args[at] && args[at].constructor === Object
      );
      const [result, changed] = crossing.ask("foreign", module, listed, lowered, maps);
      maps.forEach((at, index) => {
        if (!changed[index]) return;
        for (const key in args[at]) if (!(key in changed[index])) delete args[at][key];
        Object.assign(args[at], changed[index]);
      });
      return result;
    };
  }
  return variables;
}
