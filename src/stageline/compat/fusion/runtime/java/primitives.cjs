// Java's methods on JavaScript's strings, numbers and booleans. They exist only in the contexts of Fusion scripts.
"use strict";

const { classObject, extend, natural } = require("./classes.cjs");

/** @type {typeof import("./regex.cjs") | undefined} */
let regexModule;
/** @param {unknown} pattern */
const compile = (pattern) => (regexModule ??= require("./regex.cjs")).compile(`${pattern}`);
const modernReplaceAll = String.prototype.replaceAll;

/**
 * @param {string} one
 * @param {string} other
 */
function compare(one, other) {
  for (let at = 0; at < one.length && at < other.length; at++) {
    if (one[at] !== other[at]) return one.charCodeAt(at) - other.charCodeAt(at);
  }
  return one.length - other.length;
}

/** @param {string} text */
const folded = (text) =>
  text.replace(/./gsu, (letter) => {
    const upper = letter.toUpperCase();
    return (upper.length === letter.length ? upper : letter).toLowerCase();
  });

/** @param {unknown} value */
const unboxed = (value) => value instanceof String || value instanceof Number ? value.valueOf() : value;

exports.install = () => {
  extend(String.prototype, {
    equals(other) {
      return `${this}` === unboxed(other);
    },
    equalsIgnoreCase(other) {
      return other != null && (this === other || folded(this) === folded(`${other}`));
    },
    contentEquals(other) {
      return `${this}` === `${other}`;
    },
    compareTo(other) {
      return compare(this, `${other}`);
    },
    compareToIgnoreCase(other) {
      return compare(folded(this), folded(`${other}`));
    },
    contains(part) {
      return this.includes(part);
    },
    isEmpty() {
      return this.length === 0;
    },
    isBlank() {
      return this.trim() === "";
    },
    strip: String.prototype.trim,
    subSequence: String.prototype.substring,
    intern: String.prototype.toString,
    toCharArray() {
      return this.split("");
    },
    hashCode() {
      let hash = 0;
      for (let at = 0; at < this.length; at++) hash = Math.imul(hash, 31) + this.charCodeAt(at) | 0;
      return hash;
    },
    getBytes(charset) {
      return require("./encodings.cjs").encode(`${this}`, charset);
    },
    getClass: () => classObject("java.lang.String"),
    matches(pattern) {
      return compile(pattern).whole(`${this}`) !== null;
    },
    replaceAll(pattern, replacement) {
      if (pattern instanceof RegExp) return modernReplaceAll.call(this, pattern, replacement);
      return compile(pattern).replace(`${this}`, `${replacement}`, true);
    },
    replaceFirst(pattern, replacement) {
      return compile(pattern).replace(`${this}`, `${replacement}`, false);
    },
  });
  for (const { prototype } of [Number, BigInt, Boolean]) {
    extend(prototype, {
      equals(other) {
        return this.valueOf() === unboxed(other);
      },
      compareTo(other) {
        return natural(this.valueOf(), other);
      },
      getClass() {
        const value = this.valueOf(), isWhole = typeof value === "bigint" || Number.isInteger(value);
        const name = typeof value === "boolean"
          ? "Boolean"
          : !isWhole
          ? "Double"
          : Math.abs(Number(value)) < 2 ** 31
          ? "Integer"
          : "Long";
        return classObject(`java.lang.${name}`);
      },
    });
  }
  extend(Boolean.prototype, { booleanValue: Boolean.prototype.valueOf });
  extend(Number.prototype, {
    intValue() {
      return Math.trunc(this);
    },
    longValue() {
      return Math.trunc(this);
    },
    doubleValue: Number.prototype.valueOf,
    floatValue: Number.prototype.valueOf,
  });
  extend(BigInt.prototype, { longValue: BigInt.prototype.valueOf });
};
