// `String.format`.
"use strict";

const { refuse } = require("./classes.cjs");
const { raise } = require("./exceptions.cjs");

const SPECIFIER = /%(?:(\d+)\$)?([-+ 0,]*)(\d+)?(?:\.(\d+))?(.?)/gs;

/**
 * Java rounds the shortest decimal form half up, where `toFixed` rounds the binary value.
 * @type {(value: number | bigint, digits: number, flags: string, locale: string) => string}
 */
function decimal(value, digits, flags, locale) {
  const options = { minimumFractionDigits: digits, maximumFractionDigits: digits, useGrouping: flags.includes(",") };
  const text = new Intl.NumberFormat(locale, options).format(/** @type {any} */ (`${value}`));
  return (value >= 0 ? /[+ ]/.exec(flags)?.[0] ?? "" : "") + text;
}

/** @type {(kind: string, value: any, precision: number | undefined, flags: string, locale: string) => string} */
function converted(kind, value, precision, flags, locale) {
  if (kind === "b") return `${value != null && value !== false}`;
  if (kind === "s" || value == null) return `${value}`.slice(0, precision);
  if (kind === "c") return typeof value === "number" ? String.fromCodePoint(value) : value;
  const isWhole = typeof value === "bigint" || Number.isInteger(value);
  if (!"dxofe".includes(kind)) refuse(`String.format's %${kind} is not provided`);
  if (!isWhole && (typeof value !== "number" || "dxo".includes(kind))) {
    raise("IllegalArgumentException", `${kind} != ${value.getClass?.().getName()}`);
  }
  if (kind === "e") return value.toExponential(precision ?? 6).replace(/(?<=e[-+])\d$/, "0$&");
  if (kind === "d" || kind === "f") return decimal(value, kind === "d" ? 0 : precision ?? 6, flags, locale);
  // A negative number that fits is taken for a byte, since that is how scripts print digests.
  return BigInt.asUintN(value < 0 && value >= -128 ? 8 : value === (Number(value) | 0) ? 32 : 64, BigInt(value))
    .toString(kind === "x" ? 16 : 8);
}

/** @param {...any} args A pattern and its values, after a locale if there is one. */
exports.format = (...args) => {
  const locale = typeof args[0] === "object" ? args.shift().toLanguageTag() : "en";
  const [pattern, ...given] = args, values = given.length === 1 && given[0]?.constructor === Array ? given[0] : given;
  let next = 0;
  return `${pattern}`.replace(SPECIFIER, (specifier, position, flags, width = 0, precision, letter) => {
    if (letter === "%" || letter === "n") return letter === "n" ? "\n" : "%";
    const at = position ? position - 1 : next++, kind = letter.toLowerCase();
    if (at >= values.length || !letter) raise("IllegalArgumentException", `Format specifier '${specifier}'`);
    const plain = converted(kind, values[at], precision && +precision, flags, locale);
    const text = kind === letter ? plain : plain.toUpperCase();
    if (flags.includes("0")) {
      return text.replace(/^[-+ ]?/, (sign) => sign + "0".repeat(Math.max(width - text.length, 0)));
    }
    return flags.includes("-") ? text.padEnd(width) : text.padStart(width);
  });
};
