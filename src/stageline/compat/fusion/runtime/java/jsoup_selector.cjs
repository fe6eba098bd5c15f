// Jsoup's selectors, which are CSS's with some additions, such as `:contains(text)` and `[href~=regex]`.
"use strict";

const { refuse } = require("./classes.cjs");
const { textOf } = require("./jsoup_text.cjs");
const { attribute, isElement, walk } = require("./tree.cjs");

/** @typedef {import("./tree.cjs").Node} Node */
/** @typedef {(node: Node, root: Node) => boolean} Test */

const SIMPLE =
  /^(?:\*|(?<mark>[#.]?)(?<name>[\p{L}\d_|-]+)|\[(?<attribute>(?:[^[\]]|\[[^\]]*\])*)\]|:(?<pseudo>[\w-]+))/u;

/** @type {(pattern: string, text: string) => boolean} */
const finds = (pattern, text) => require("./regex.cjs").compile(pattern).match(text, 0, "find") !== null;

/** @param {string} text */
const unquoted = (text) => text.trim().replace(/^(["'])(.*)\1$/s, "$2");

/** @type {WeakMap<Node[], {elements: Node[], places: Map<Node, number>}>} Children are replaced whole, never changed. */
const families = new WeakMap();

/** @type {(node: Node) => {elements: Node[], at: number}} An element's siblings, itself among them. */
function placeOf(node) {
  const children = node.parent?.children ?? [node];
  let family = families.get(children);
  if (!family) {
    const elements = children.filter(isElement);
    families.set(children, family = { elements, places: new Map(elements.map((each, at) => [each, at])) });
  }
  return { elements: family.elements, at: family.places.get(node) ?? 0 };
}

/** @type {(node: Node, name: string) => boolean} */
const hasClass = (node, name) =>
  (attribute(node, "class") ?? "").toLowerCase().split(/\s+/).includes(name.toLowerCase());

/** @type {(text: string) => Test} */
function attributeTest(text) {
  const [, name, operator, given = ""] = /^\s*(\^?[^\s!^$*~=]*)\s*(?:([!^$*~]?)=(.*))?$/s.exec(text) ??
    refuse(`cannot read the selector [${text}]`);
  const key = name.toLowerCase(), wanted = unquoted(given).toLowerCase();
  if (key[0] === "^") return (node) => Object.keys(node.data).some((own) => own.startsWith(key.slice(1)));
  return (node) => {
    const value = attribute(node, key) ?? attribute(node, name), folded = value?.toLowerCase();
    if (operator === "!") return folded !== wanted;
    if (value === undefined || folded === undefined) return false;
    if (operator === "~") return finds(given, value);
    if (operator === "^") return folded.startsWith(wanted);
    if (operator === "$") return folded.endsWith(wanted);
    return operator === "*" ? folded.includes(wanted) : operator === undefined || folded.trim() === wanted;
  };
}

/** @type {(name: string, argument: string) => Test} */
function positionTest(name, argument) {
  const [, which, fromEnd, ofType] = /^(nth|first|last|only)(-last)?-(?:child|(of-type))$/.exec(name) ??
    refuse(`the selector :${name} is not provided`);
  const formula = which === "nth" ? argument.replace(/\s/g, "").replace("odd", "2n+1").replace("even", "2n") : "1";
  const [, times, start = "0"] = /^(?:([-+]?\d*)n)?([-+]?\d+)?$/.exec(formula) ??
    refuse(`cannot read :${name}(${argument})`);
  const step = times === undefined ? 0 : Number(/\d/.test(times) ? times : times + "1");
  return (node) => {
    const place = placeOf(node),
      alike = ofType ? place.elements.filter((each) => each.name === node.name) : place.elements;
    const at = ofType ? alike.indexOf(node) : place.at,
      past = (fromEnd || which === "last" ? alike.length - at : at + 1) - +start;
    return which === "only" ? alike.length === 1 : step === 0 ? past === 0 : past % step === 0 && past / step >= 0;
  };
}

/** @type {Record<string, (argument: string) => Test>} */
const PSEUDO = {
  eq: (index) => (node) => placeOf(node).at === +index,
  lt: (index) => (node) => placeOf(node).at < +index,
  gt: (index) => (node) => placeOf(node).at > +index,
  not: (query) => (node, root) => !compile(query)(node, root),
  has: (query) => (node) => select(node, query).some((found) => found !== node),
  contains: (text) => (node) => textOf(node).toLowerCase().includes(text.toLowerCase()),
  containsOwn: (text) => (node) => textOf(node, true).toLowerCase().includes(text.toLowerCase()),
  matches: (pattern) => (node) => finds(pattern, textOf(node)),
  matchesOwn: (pattern) => (node) => finds(pattern, textOf(node, true)),
  empty: () => (node) => node.children.every((child) => child.name === "#comment"),
  root: () => (node, root) => node === (root.parent ? root : root.children.find(isElement)),
};

/** @type {Record<string, (left: Test) => Test>} */
const COMBINATORS = {
  ">": (left) => (node, root) => node !== root && node.parent !== null && left(node.parent, root),
  " ": (left) => (node, root) => {
    for (let at = node; at !== root && at.parent; at = at.parent) if (left(at.parent, root)) return true;
    return false;
  },
  "+": (left) => (node, root) => placeOf(node).at > 0 && left(placeOf(node).elements[placeOf(node).at - 1], root),
  "~": (left) => (node, root) => placeOf(node).elements.slice(0, placeOf(node).at).some((each) => left(each, root)),
};

/** @type {(text: string) => [Test, number]} The simple selector that the text starts with, and its length. */
function simpleAt(text) {
  const found = SIMPLE.exec(text) ?? refuse(`cannot read the selector at "${text}"`);
  const { mark, name, attribute: condition, pseudo } = found.groups ?? {};
  let length = found[0].length;
  if (condition !== undefined) return [attributeTest(condition), length];
  if (pseudo) {
    const start = length;
    for (let depth = 0; text[start] === "(" && length < text.length && (depth > 0 || length === start); length++) {
      if (text[length - 1] !== "\\") depth += +(text[length] === "(") - +(text[length] === ")");
    }
    const argument = text.slice(start + 1, length - 1);
    return [Object.hasOwn(PSEUDO, pseudo) ? PSEUDO[pseudo](argument) : positionTest(pseudo, argument), length];
  }
  if (mark) return [mark === "#" ? (node) => attribute(node, "id") === name : (node) => hasClass(node, name), length];
  const tag = name?.toLowerCase().replace("|", ":");
  return [(node) => tag === undefined || node.name.toLowerCase() === tag, length];
}

/** @type {(query: string) => Test} */
function parse(query) {
  /** @type {Test[][]} Each choice, as tests that must all hold. */
  const choices = [[]];
  for (let rest = query.trim() || refuse("the selector is empty"); rest;) {
    const tests = choices[choices.length - 1], [gap, mark = " "] = /^\s*([,>+~])\s*|^\s+/.exec(rest) ?? [];
    const [test, length] = gap ? [null, gap.length] : simpleAt(rest);
    rest = rest.slice(length);
    if (test) tests.push(test);
    else if (mark === ",") choices.push([]);
    else {
      const left = tests.splice(0);
      tests.push(
        COMBINATORS[mark]((node, root) => left.length ? left.every((each) => each(node, root)) : node === root),
      );
    }
  }
  return (node, root) => choices.some((tests) => tests.findLast((each) => !each(node, root)) === undefined);
}

/** @type {Map<string, Test>} */
const compiled = new Map();

/** @type {(query: string) => Test} */
function compile(query) {
  if (compiled.size > 500) compiled.clear();
  if (!compiled.has(query)) compiled.set(query, parse(query));
  return /** @type {Test} */ (compiled.get(query));
}

/** @type {(root: Node, query: string) => Node[]} */
function select(root, query) {
  const test = compile(query);
  return walk(root).filter((node) => isElement(node) && test(node, root));
}

module.exports = { compile, hasClass, placeOf, select };
