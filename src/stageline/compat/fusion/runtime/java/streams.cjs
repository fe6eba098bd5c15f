// Java's streams, collectors, Optional and functional interfaces, on JavaScript's lazy iterators.
"use strict";

const { define, extend, instance, natural } = require("./classes.cjs");
const { HashSet, JavaSet, List, itemsOf } = require("./collections.cjs");
const { raise } = require("./exceptions.cjs");
const { HashMap } = require("./maps.cjs");

/** @typedef {(value: any) => any} Step */

/** @type {(value: unknown) => any} */
const optional = (value) => instance(Optional, value ?? null);

const Optional = define("java.util.Optional", {
  methods: {
    isPresent() {
      return this.$ !== null;
    },
    isEmpty() {
      return this.$ === null;
    },
    get() {
      return this.$ ?? raise("NoSuchElementException", "No value present");
    },
    getAsInt() {
      return this.get();
    },
    getAsDouble() {
      return this.get();
    },
    orElse(other) {
      return this.$ ?? other;
    },
    orElseGet(supply) {
      return this.$ ?? supply();
    },
    ifPresent(action) {
      if (this.$ !== null) action(this.$);
    },
    map(change) {
      return this.$ === null ? this : optional(change(this.$));
    },
    filter(test) {
      return this.$ === null || test(this.$) ? this : optional(null);
    },
    toString() {
      return this.$ === null ? "Optional.empty" : `Optional[${this.$}]`;
    },
    toJSON() {
      return this.$;
    },
  },
  statics: {
    of: (value) => optional(value ?? raise("NullPointerException")),
    ofNullable: optional,
    empty: () => optional(null),
  },
});

/** @type {(items: Iterator<unknown>) => any} */
const streamOf = (items) => instance(Stream, items);

/** @type {(step: Step) => Step} Java passes the item alone, where JavaScript would add its index. */
const alone = (step) => (item) => step(item) ?? null;

/** @type {(this: any, change: Step) => unknown} */
function map(change) {
  return streamOf(this.$.map(alone(change)));
}

/** @type {(this: any) => unknown} */
function findFirst() {
  return optional(this.$.next().value);
}

const Stream = define("java.util.stream.Stream", {
  methods: {
    map,
    mapToInt: map,
    mapToLong: map,
    mapToDouble: map,
    mapToObj: map,
    findFirst,
    findAny: findFirst,
    filter(test) {
      return streamOf(this.$.filter(alone(test)));
    },
    flatMap(expand) {
      return streamOf(this.$.flatMap((/** @type {unknown} */ item) => expand(item)?.$ ?? []));
    },
    peek(action) {
      return this.map((/** @type {unknown} */ item) => (action(item), item));
    },
    distinct() {
      const seen = new JavaSet();
      return this.filter((/** @type {unknown} */ item) => seen.add(item));
    },
    sorted(comparator = natural) {
      return streamOf(this.toArray().sort(comparator).values());
    },
    limit(count) {
      return streamOf(this.$.take(count));
    },
    skip(count) {
      return streamOf(this.$.drop(count));
    },
    forEach(action) {
      this.$.forEach(alone(action));
    },
    anyMatch(test) {
      return this.$.some(alone(test));
    },
    allMatch(test) {
      return this.$.every(alone(test));
    },
    noneMatch(test) {
      return !this.anyMatch(test);
    },
    reduce(first, combine) {
      const items = this.toArray(), step = combine ?? first;
      let result = combine ? first : items.shift();
      for (const item of items) result = step(result, item);
      return combine ? result : optional(result);
    },
    min(comparator = natural) {
      return this.reduce((/** @type {unknown} */ a, /** @type {unknown} */ b) => comparator(a, b) <= 0 ? a : b);
    },
    max(comparator = natural) {
      return this.reduce((/** @type {unknown} */ a, /** @type {unknown} */ b) => comparator(a, b) >= 0 ? a : b);
    },
    sum() {
      return this.reduce(0, (/** @type {number} */ a, /** @type {number} */ b) => a + b);
    },
    count() {
      return this.toArray().length;
    },
    collect(collector) {
      return collector(this.toArray());
    },
    toArray() {
      return this.$.toArray();
    },
    toList() {
      return new List(this.$);
    },
    iterator() {
      return this.toList().iterator();
    },
  },
  statics: {
    of: (...items) => streamOf((items.length === 1 && items[0]?.constructor === Array ? items[0] : items).values()),
    concat: (one, other) => streamOf([...one.$, ...other.$].values()),
  },
});

/** @type {(items: unknown[]) => unknown} */
const toList = (items) => new List(items);

/** @type {(collect: (items: any[]) => unknown) => unknown} A collector is a function of all the items. */
const collector = (collect) => collect;

define("java.util.stream.Collectors", {
  statics: {
    toList: () => toList,
    toSet: () => collector((items) => new HashSet(items)),
    counting: () => collector((items) => items.length),
    joining: (between = "", before = "", after = "") =>
      collector((items) => before + items.map(String).join(between) + after),
    mapping: (change, next) => collector((items) => next(items.map(alone(change)))),
    toCollection: (supply) =>
      collector((items) => {
        const made = supply();
        made.addAll(items);
        return made;
      }),
    toMap: (keyOf, valueOf, combine) =>
      collector((items) => {
        const made = new HashMap();
        for (const item of items) {
          const key = keyOf(item);
          made.merge(key, valueOf(item), combine ?? (() => raise("IllegalStateException", `Duplicate key ${key}`)));
        }
        return made;
      }),
    groupingBy: (keyOf, next = toList) =>
      collector((items) => {
        const made = new HashMap();
        for (const [key, group] of Map.groupBy(items, alone(keyOf))) made.put(key, next(group));
        return made;
      }),
  },
});

/**
 * A function that also answers to its interface's method name.
 * @param {string} method
 * @param {any} given A function, or an object that has the method.
 */
function implementing(method, given) {
  const action = (/** @type {unknown[]} */ ...args) =>
    typeof given === "function" ? given(...args) : given[method](...args);
  return Object.assign(action, { [method]: action });
}

/** @type {(compare: ((one: any, other: any) => number) | object) => any} */
function comparator(compare) {
  const made = implementing("compare", compare);
  extend(made, {
    reversed: () => comparator((a, b) => made(b, a)),
    thenComparing: (next) => comparator((a, b) => made(a, b) || (next.compare ?? comparing(next))(a, b)),
  });
  return made;
}

/** @type {(keyOf: Step, order?: typeof natural) => any} */
const comparing = (keyOf, order = natural) => comparator((a, b) => order(keyOf(a), keyOf(b)));

define("java.util.Comparator", {
  make: comparator,
  statics: {
    comparing,
    comparingInt: comparing,
    comparingDouble: comparing,
    naturalOrder: () => comparator(natural),
    reverseOrder: () => comparator(natural).reversed(),
  },
});
define("java.lang.Runnable", { make: (given) => implementing("run", given) });
const METHODS = { Function: "apply", Predicate: "test", Consumer: "accept", BiConsumer: "accept", Supplier: "get" };
for (const [name, method] of Object.entries(METHODS)) {
  define(`java.util.function.${name}`, {
    make: (given) => implementing(method, given),
    statics: name === "Function" ? { identity: () => alone((item) => item) } : {},
  });
}

module.exports = {
  comparator,
  optional,
  streamOf,
  streamOver: (/** @type {unknown} */ items) => streamOf([...itemsOf(items)].values()),
};
