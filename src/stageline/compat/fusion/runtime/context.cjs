// Fusion's `ctx`: a map that goes from stage to stage in the record's meta. It is fetched only if a script uses it.
"use strict";

const batch = require("../../../scripting/runtime/guest/batch.cjs");
const { ValueError } = require("../../../scripting/runtime/guest/values.cjs");
const { define } = require("./java/classes.cjs");
const { JavaMap, mapOf } = require("./java/maps.cjs");

const { get, put, containsKey, remove } = JavaMap.prototype;

const Context = define("com.lucidworks.apollo.pipeline.Context", {
  parent: JavaMap,
  methods: {
    set: put,
    setProperty: put,
    hasProperty: containsKey,
    removeProperty: remove,
    getProperty(key, fallback) {
      return get.call(this, key) ??
        (fallback === undefined || typeof fallback === "function" || fallback?.getName ? null : fallback);
    },
    getString(key, fallback = null) {
      return get.call(this, key)?.toString() ?? fallback;
    },
    getProperties() {
      return this;
    },
  },
});

/** @type {Record<string, unknown> | null} */
let entries = null;
let wasEmpty = true;

/** The one `ctx`, which stands for the running record's. Outside a record it is empty. */
exports.ctx = mapOf({}, Context);
Object.defineProperty(exports.ctx.$.store, "object", {
  get() {
    if (entries === null) {
      entries = { ...(batch.index() < 0 ? null : batch.meta().ctx) };
      wasEmpty = Object.keys(/** @type {object} */ (entries)).length === 0;
    }
    return entries;
  },
});

/** Turn to the next record. */
exports.reset = () => void (entries = null);

/** Hand the context on with the line that was emitted last, if the script has used it. */
exports.save = () => {
  if (entries === null || (wasEmpty && Object.keys(entries).length === 0)) return;
  try {
    batch.setMeta({ ctx: entries });
  } catch (error) {
    if (error instanceof ValueError) error.message += "; ctx holds only data, so share code with load()";
    throw error;
  }
};
