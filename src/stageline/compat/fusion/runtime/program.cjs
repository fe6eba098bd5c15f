// Runs a Fusion script, which Python has wrapped in a function that runs its top level and returns its own function.
"use strict";

const { hooks } = require("../../../scripting/runtime/guest/batch.cjs");
const scripts = require("../../../scripting/runtime/guest/scripts.cjs");
const { ValueError } = require("../../../scripting/runtime/guest/values.cjs");
const { ctx } = require("./context.cjs");
const { hide, refuse } = require("./java/classes.cjs");
const nashorn = require("./nashorn.cjs");

/**
 * @typedef {object} Options
 * @property {scripts.Prepared} script
 * @property {string[]} globals The arguments that the script also uses as globals.
 * @property {boolean} afresh Whether the top level runs again for each record.
 * @property {boolean} snippet Whether the top level is all there is to run.
 * @property {string | null} collection
 */

/** @param {string} name */
function noSolr(name) {
  const fail = () => refuse(`${name} is not provided; use a sub_query stage, a solr sink or an http resource`);
  return new Proxy({}, {
    get: (_, key) => typeof key === "symbol" || key === "toJSON" ? undefined : key === "toString" ? () => name : fail,
  });
}

/** @param {scripts.Prepared} script Its last line is the wrapper's, which a trace must not show. */
function hideLastLine({ name, code }) {
  const { trace } = hooks, last = code.split("\n").length;
  hooks.trace = (/** @type {unknown[]} */ ...step) => step[0] === name && step[1] === last ? step[3] : trace(...step);
}

/**
 * Load a script. Gives the function that runs it on one record's own arguments, which are named by `names`.
 * @param {Options} options
 * @param {string[]} names
 * @returns {(first: unknown, second?: unknown) => any}
 */
exports.load = ({ script, globals, afresh, snippet, collection }, names) => {
  nashorn.install(script.name);
  const solrServer = noSolr("solrServer"), solrServerFactory = noSolr("solrServerFactory");
  hide(globalThis, { ctx, _context: ctx, collection, solrServer, solrServerFactory });
  const exposed = names.some((name) => globals.includes(name));
  const topLevel = scripts.run(script).value;
  if (script.traced) hideLastLine(script);

  function ownFunction() {
    const found = topLevel.call(globalThis);
    if (typeof found !== "function") throw new ValueError(`the script's value is not a function (${names}, ctx)`);
    return found;
  }

  const loaded = snippet ? topLevel : afresh ? null : ownFunction();
  return (first, second) => {
    if (exposed) names.forEach((name, at) => Reflect.set(globalThis, name, at === 0 ? first : second));
    try {
      const run = loaded ?? ownFunction();
      return names.length === 1
        ? run(first, ctx, collection, solrServer, solrServerFactory)
        : run(first, second, ctx, collection, solrServer, solrServerFactory);
    } catch (error) {
      throw nashorn.explained(error);
    }
  };
};
