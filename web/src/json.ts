// JSON in which no number is rounded.

/** A number that a double cannot hold, or would print differently, kept as its text. */
export class Exact {
  constructor(readonly text: string) {}
}

export type Value = null | boolean | number | string | Exact | Value[] | Fields;
export type Fields = { [name: string]: Value };

export function parseJson<T>(text: string): T {
  return JSON.parse(text, (_key, value, context?: { source?: string }) => {
    const source = context?.source;
    return typeof value === "number" && source && isRounded(value, source) ? new Exact(source) : value;
  });
}

function isRounded(value: number, source: string): boolean {
  if (source === String(value)) return false;
  const digits = (text: string) => text.replace(/e.*|[-.]/gi, "").replace(/^0+|0+$/g, "");
  return /^-?\d{16,}$/.test(source) || digits(source) !== digits(String(value));
}

export function isFields(value: unknown): value is Fields {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Exact);
}

/** A value as JSON text; on several lines if `indent` is given. */
export function show(value: unknown, indent?: string): string {
  if (value instanceof Exact) return value.text;
  if (typeof value === "bigint") return String(value);
  if (typeof value !== "object" || value === null) return JSON.stringify(value) ?? "";
  const inner = indent === undefined ? undefined : indent + "  ";
  const [open, close] = Array.isArray(value) ? "[]" : "{}";
  const items = Array.isArray(value)
    ? value.map((item) => show(item, inner))
    : Object.entries(value).map(([key, item]) => `${JSON.stringify(key)}: ${show(item, inner)}`);
  if (inner === undefined || !items.length) return open + items.join(", ") + close;
  return `${open}\n${inner}${items.join(`,\n${inner}`)}\n${indent}${close}`;
}

export interface Difference {
  path: string;
  change: "same" | "added" | "removed" | "changed";
  before?: Value;
  after?: Value;
}

/** Every field of either record. Objects that differ, and all for the first `open` levels, are taken field by field. */
export function differences(before: Fields, after: Fields, open = 0, prefix = ""): Difference[] {
  return [...new Set([...Object.keys(before), ...Object.keys(after)])].flatMap((key): Difference[] => {
    const path = prefix + key, old = before[key], now = after[key];
    if (!Object.hasOwn(before, key)) return [{ path, change: "added", after: now }];
    if (!Object.hasOwn(after, key)) return [{ path, change: "removed", before: old }];
    const isSame = show(old) === show(now);
    if (isFields(old) && isFields(now) && (!isSame || (open > 0 && Object.keys(now).length))) {
      return differences(old, now, open - 1, `${path}.`);
    }
    return [isSame ? { path, change: "same", after: now } : { path, change: "changed", before: old, after: now }];
  });
}
