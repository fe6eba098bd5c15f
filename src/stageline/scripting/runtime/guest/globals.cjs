// The few globals that scripts get beyond the language's own.
"use strict";

const batch = require("./batch.cjs");
const { bridge } = require("./boot.cjs");
const { stackText } = require("./failures.cjs");
const { logger } = require("./logging.cjs");

/** @param {number} millis */
function stopClock(millis) {
  const RealDate = Date;
  RealDate.now = () => millis;
  globalThis.Date = RealDate.prototype.constructor = new Proxy(RealDate, {
    construct: (target, args, newTarget) => Reflect.construct(target, args.length ? args : [millis], newTarget),
    apply: () => String(new RealDate(millis)),
  });
}

exports.install = () => {
  // Deno's own formatter looks for a source map for every frame, which is most of what a failed record would cost.
  Object.assign(Error, { prepareStackTrace: stackText });
  const { trace, debug, info, warn, error } = logger;
  Object.assign(globalThis, {
    console: { log: info, trace, debug, info, warn, error },
    print: info,
    performance: { now: bridge.now },
  });
  // These would block or outlive a record, where no timeout can reach them.
  for (const name of ["Atomics", "SharedArrayBuffer", "WebAssembly", "FinalizationRegistry"]) {
    Reflect.deleteProperty(globalThis, name);
  }
  if (batch.settings.clock !== null) stopClock(batch.settings.clock * 1000);
};
