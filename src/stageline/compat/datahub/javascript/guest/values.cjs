// Sequences, and the atomic values that JavaScript has no type for.
"use strict";

const crossing = require("./crossing.cjs");

const XSD = "http://www.w3.org/2001/XMLSchema#";

/** Items in order. One that the store is still reading has only its first items here. */
class Sequence {
  #items;
  #number;

  /**
   * @param {any[]} items
   * @param {number | null} [number] What Python knows the whole of it by.
   */
  constructor(items, number = null) {
    this.#items = items;
    this.#number = number;
  }

  /**
   * @param {any} source
   * @param {(item: any) => any} [map]
   */
  static from(source, map = (item) => item) {
    const listed = typeof source === "object" && source !== null && (source[Symbol.iterator] || "length" in source);
    return new Sequence(Array.from(listed ? source : itemsOf(source), map).flatMap(itemsOf));
  }

  /** @param {...any} parts */
  static concat(...parts) {
    return new Sequence(parts.flatMap(itemsOf));
  }

  /** @param {Sequence} sequence */
  static head(sequence) {
    return sequence.#items[0];
  }

  /** @param {Sequence} sequence */
  static numberOf(sequence) {
    return sequence.#number;
  }

  [Symbol.iterator]() {
    return this.#number === null ? this.#items[Symbol.iterator]() : this.#streamed();
  }

  *#streamed() {
    yield* this.#items;
    const reading = crossing.ask("open", this.#number);
    for (let page; (page = crossing.ask("page", reading)).length;) yield* page;
  }

  toArray() {
    return Array.from(this);
  }

  toObject() {
    return this.toArray().map((item) => typeof item?.toObject === "function" ? item.toObject() ?? item : item);
  }

  toString() {
    return this.toArray().join("\n");
  }

  valueOf() {
    return this.#items.length === 1 ? this.#items[0].valueOf() : this.toString();
  }

  /** @returns {any} */
  toJSON() {
    const one = this.#items[0];
    return this.#items.length > 1 ? this.toArray() : typeof one?.toJSON === "function" ? one.toJSON() : one ?? null;
  }
}

/**
 * @param {any} value
 * @returns {any[]}
 */
function itemsOf(value) {
  return value instanceof Sequence ? value.toArray() : value === null || value === undefined ? [] : [value];
}

/** A value that is its text and a type: an IRI if it has no `datatype`. */
class Typed {
  /**
   * @param {string} text
   * @param {string | null} datatype
   * @param {string | null} [language]
   */
  constructor(text, datatype, language = null) {
    this.text = text;
    this.datatype = datatype;
    this.language = language;
  }

  toString() {
    return this.text;
  }

  toJSON() {
    return this.text;
  }

  toObject() {
    if (this.datatype !== XSD + "date" && this.datatype !== XSD + "dateTime") return this.text;
    return new Date(this.text.replace(/^(\d+-\d\d-\d\d)(?!T)/, "$1T00:00:00"));
  }
}

for (const [name, operator] of Object.entries({ add: "+", subtract: "-", multiply: "*", divide: "div" })) {
  define(name, operator);
}
for (const name of ["eq", "ne", "lt", "le", "gt", "ge"]) define(name, name);

/**
 * @param {string} name
 * @param {string} operator
 */
function define(name, operator) {
  Object.defineProperty(Typed.prototype, name, {
    /** @param {unknown} other */
    value(other) {
      return crossing.evaluate(`$a0 ${operator} $a1`, [this, other]);
    },
  });
}

/** A call of a shared function that is made only when its value crosses to Python: a query, say, or a triple. */
class Deferred {
  /**
   * @param {string} name
   * @param {unknown[]} args Already lowered.
   */
  constructor(name, args) {
    this.name = name;
    this.arguments = args;
  }

  toJSON() {
    return JSON.parse(this.toString());
  }

  /** @returns {string} */
  toString() {
    return crossing.ask("quote", crossing.lower(this));
  }
}

class Triple extends Deferred {}

/** A value that only Python can use. */
class Held {
  /** @param {number} number */
  constructor(number) {
    this.number = number;
  }
}

exports.XSD = XSD;
exports.Sequence = Sequence;
exports.Typed = Typed;
exports.Deferred = Deferred;
exports.Triple = Triple;
exports.Held = Held;
exports.itemsOf = itemsOf;
