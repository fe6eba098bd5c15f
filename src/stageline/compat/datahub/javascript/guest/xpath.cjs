// `.xpath()`. Python's evaluator answers it, except for paths of plain names over JSON, which generated plugins use
// many times for each document.
"use strict";

const crossing = require("./crossing.cjs");
const { childOf, innerOf } = require("./nodes.cjs");
const { ask } = require("./state.cjs");

const NAME = String.raw`(?:\*:)?[A-Za-z_][\w-]*`;
/** Only the first step may be `//`, so that the results need no sorting unless a match is inside another. */
const SIMPLE = new RegExp(`^(/{0,2})(${NAME}(?:/${NAME})*)$`);
/** @type {Map<string, {lead: string, names: string[]} | null>} */
const parsed = new Map();

/** @param {string} expression */
function simple(expression) {
  let path = parsed.get(expression);
  if (path === undefined) {
    const found = SIMPLE.exec(expression);
    path = found && { lead: found[1], names: found[2].replaceAll("*:", "").split("/") };
    if (parsed.size < 1000) parsed.set(expression, path);
  }
  return path;
}

/**
 * Add a node, or the members of an array.
 * @param {any} node
 * @param {any[]} found
 */
function add(node, found) {
  if (innerOf(node).kind !== "array") found.push(node);
  else for (const member of node) add(member, found);
}

/**
 * @param {any} node
 * @param {string} name
 * @param {any[]} found
 */
function descend(node, name, found, named = false) {
  const { kind, value } = innerOf(node);
  if (named && kind !== "array") found.push(node);
  if (kind === "array") { for (const member of node) descend(member, name, found, named); }
  if (kind !== "object") return;
  for (const key in value) {
    if (key === name || typeof value[key] === "object") descend(childOf(node, key), name, found, key === name);
  }
}

/**
 * @param {any[]} nodes
 * @param {string} name
 */
function children(nodes, name) {
  /** @type {any[]} */
  const found = [];
  for (const node of nodes) {
    const { kind, value } = innerOf(node);
    if (kind === "object" && Object.hasOwn(value, name)) add(childOf(node, name), found);
  }
  return found;
}

/**
 * @param {any} node
 * @param {string} expression
 * @param {Record<string, string>} namespaces
 * @returns {any[]}
 */
exports.select = (node, expression, namespaces) => {
  const { number, kind } = innerOf(node);
  if (number !== undefined) {
    return ask("xpath", expression, namespaces, { number }).map((/** @type {any} */ found) =>
      crossing.lift(found.item)
    );
  }
  const start = kind === "document" ? node.root : node, steps = [];
  let top = start;
  for (; innerOf(top).parent && innerOf(innerOf(top).parent).kind !== "document"; top = innerOf(top).parent) {
    steps.unshift(innerOf(top).step);
  }
  const path = simple(expression), from = path?.lead ? top : start;
  if (path && innerOf(from).kind === "object") {
    /** @type {any[]} */
    let found = [];
    if (path.lead === "//") descend(from, path.names[0], found);
    else found = children([from], path.names[0]);
    if (path.lead !== "//" || path.names.length === 1 || found.length < 2) {
      return path.names.slice(1).reduce(children, found);
    }
  }
  const { value, name, parent } = innerOf(top);
  const where = {
    value,
    name,
    inDocument: !!parent,
    uri: parent ? innerOf(parent).uri : null,
    path: kind === "document" ? null : steps,
  };
  return ask("xpath", expression, namespaces, where).map((/** @type {any} */ found) =>
    found.path ? found.path.reduce(childOf, top) : crossing.lift(found.item)
  );
};
