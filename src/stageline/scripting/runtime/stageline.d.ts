// The API of Stageline's `javascript` stage. In a script, write:
//
//   /** @type {Stageline.Transform} */
//   const transform = (input, emitter, context) => { ... };

declare namespace Stageline {
  /** Integers past 2^53 are `bigint`, bytes are `Uint8Array`, and dates and times are ISO 8601 text. */
  // deno-lint-ignore no-explicit-any
  type Record = { [field: string]: any };

  type Transform = (input: Record, emitter: Emitter, context: Context) => void | Promise<void>;

  interface Emitter {
    /** Send a copy of a record on. Call it any number of times; none is a drop. */
    emit(record: Record): void;
    /** Keep a dead letter. What was emitted beside it still goes on. */
    emitError(error: { errorCode: number; errorMsg?: string; invalidRecord?: Record }): void;
    /** Raise an alert, which is logged and counted. */
    emitAlert(alert: Record): void;
  }

  interface Context {
    /** The pipeline's params, as text. */
    getArguments(): Arguments;
    /** The run's log. */
    getLogger(): Logger;
    /** A lookup that is declared under `resources`. */
    getLookup(name: string): Lookup;
    /** What the engine keeps beside the record. */
    getMeta(): Meta;
    /** This stage's metrics. */
    getMetrics(): Metrics;
    /** A resource that is declared under `resources`, such as an `http` client. */
    getResource(name: string): Record;
  }

  interface Arguments extends Iterable<[string, string]> {
    get(name: string): string | null;
    has(name: string): boolean;
  }

  /** Each `{}` in a message takes the next argument. */
  interface Logger {
    trace(message: unknown, ...args: unknown[]): void;
    debug(message: unknown, ...args: unknown[]): void;
    info(message: unknown, ...args: unknown[]): void;
    warn(message: unknown, ...args: unknown[]): void;
    error(message: unknown, ...args: unknown[]): void;
    isDebugEnabled(): boolean;
  }

  type Key = string | number | bigint | boolean;

  interface Lookup {
    /** The key's value, or null. */
    lookup(key: Key): Record[string];
    /** The values of those keys that are present. */
    lookup(keys: Key[]): Record;
    lookup(first: Key, second: Key, ...more: Key[]): Record;
  }

  interface Meta extends Record {
    op: "upsert" | "delete" | "commit";
    /** The source record's `id`, or null. */
    source_id: unknown;
    path?: string;
    line?: number;
  }

  interface Metrics {
    count(name: string, amount?: number): void;
    countLong(name: string, amount?: number): void;
    gauge(name: string, value: number): void;
    pipelineCount(name: string, amount?: number): void;
    pipelineGauge(name: string, value: number): void;
  }
}
