// Nodes. JSON lives here, as a view of plain values. XML and binaries live in Python, and are known by a number.
"use strict";

const crossing = require("./crossing.cjs");
const { parseExact } = require("./state.cjs");
const { Sequence } = require("./values.cjs");

/**
 * @typedef {object} Inner What a node is made of, under a key that scripts cannot name.
 * @property {string} kind
 * @property {any} [value] A JSON node's value.
 * @property {string | null} [name]
 * @property {any} [parent]
 * @property {string | number} [step] Its key or index in its parent.
 * @property {number} [number]
 * @property {string} [text]
 * @property {any} [root] A document's.
 * @property {string | null} [uri]
 */

const INNER = Symbol("node");
const { hasOwn } = Object;
const { isArray } = Array;
/** @type {Record<string, number>} */
const TYPES = {
  element: 1,
  attribute: 2,
  text: 3,
  "processing-instruction": 7,
  comment: 8,
  document: 9,
  binary: 13,
  null: 14,
  boolean: 15,
  number: 16,
  array: 17,
  object: 18,
};

/**
 * @param {any} node
 * @returns {Inner & Record<string, any>}
 */
const innerOf = (node) => node[INNER];

/**
 * @param {any} value
 * @returns {any}
 */
function copy(value) {
  if (typeof value !== "object" || value === null) return value;
  if (isArray(value)) return value.map(copy);
  const made = { ...value };
  for (const key in made) if (typeof made[key] === "object") made[key] = copy(made[key]);
  return made;
}

class Node {
  /** @param {Inner} inner */
  constructor(inner) {
    /** @type {any} */ (this)[INNER] = inner;
  }

  get nodeKind() {
    return innerOf(this).kind;
  }

  get nodeType() {
    return TYPES[innerOf(this).kind];
  }

  /** @returns {string | null} */
  get baseURI() {
    const { parent, uri, number, kind } = innerOf(this);
    if (number !== undefined && kind !== "document") return crossing.ask("uri", number);
    return parent ? Reflect.get(Node.prototype, "baseURI", parent) : uri ?? null;
  }

  /**
   * @param {string} expression
   * @param {Record<string, string>} [namespaces]
   * @returns {any}
   */
  xpath(expression, namespaces) {
    return new Sequence(require("./xpath.cjs").select(this, String(expression), namespaces ?? {}));
  }

  /** @returns {any} */
  toObject() {
    return copy(innerOf(this).value);
  }

  /** @returns {string} */
  toString() {
    const { kind, value, text } = innerOf(this);
    if (value !== undefined && typeof value !== "object") return String(value);
    return kind === "text" || kind === "attribute" ? String(text) : crossing.ask("quote", crossing.lower(this));
  }

  /** @returns {any} */
  valueOf() {
    const { value } = innerOf(this);
    return value === undefined ? stringOf(this) : typeof value === "object" && value !== null ? this : value;
  }

  /** @returns {any} */
  toJSON() {
    const { value } = innerOf(this);
    return value === undefined ? this.toString() : value;
  }
}

class Document extends Node {
  /** @returns {any} */
  get root() {
    const inner = innerOf(this);
    if (inner.number !== undefined) return inner.root ??= crossing.ask("root", inner.number);
    return inner.root ??= jsonNode(parseExact(String(inner.text)), null, this);
  }

  /** @returns {string} */
  get documentFormat() {
    const kind = innerOf(this).number === undefined ? "json" : innerOf(this.root).kind;
    return (kind === "element" ? "xml" : kind).toUpperCase();
  }

  /** @override */
  toObject() {
    const { root, text } = innerOf(this);
    return !root && text !== undefined ? parseExact(text) : this.root.toObject();
  }

  /** @override */
  toJSON() {
    return this.root.toJSON();
  }
}

class XMLDocument extends Document {
  /**
   * @override
   * @param {any} value
   */
  static [Symbol.hasInstance](value) {
    return value instanceof Document && value.documentFormat === "XML";
  }
}

class XMLNode extends Node {
  get localName() {
    return innerOf(this).local ?? null;
  }

  get namespaceURI() {
    return innerOf(this).namespace ?? null;
  }

  get nodeName() {
    const { prefix, local, kind } = innerOf(this);
    return prefix ? `${prefix}:${local}` : local ?? `#${kind}`;
  }

  get textContent() {
    return stringOf(this);
  }

  /** @returns {string | null} */
  get nodeValue() {
    return this instanceof Element ? null : stringOf(this);
  }

  get childNodes() {
    return listOf(this.xpath("node()"));
  }

  get firstChild() {
    return this.childNodes[0] ?? null;
  }

  get parentNode() {
    return Sequence.head(this.xpath("..")) ?? null;
  }
}

class Element extends XMLNode {
  get tagName() {
    return this.nodeName;
  }

  get attributes() {
    return listOf(this.xpath("@*"));
  }

  /** @param {string} name */
  getAttribute(name) {
    return this.attributes.find((attribute) => attribute.nodeName === name)?.nodeValue ?? "";
  }

  /** @param {string} name */
  getElementsByTagName(name) {
    return listOf(
      this.xpath(".//*").toArray().filter((/** @type {any} */ found) => name === "*" || found.nodeName === name),
    );
  }
}

/** @param {Iterable<any>} nodes */
function listOf(nodes) {
  const list = Array.from(nodes);
  return Object.assign(list, { item: (/** @type {number} */ index) => list[index] ?? null });
}

class Text extends XMLNode {}
class Attr extends XMLNode {}
class Comment extends XMLNode {}
class ProcessingInstruction extends XMLNode {}
class BinaryNode extends Node {}
class NumberNode extends Node {}
class BooleanNode extends Node {}
class NullNode extends Node {}
class ObjectNode extends Node {}
class ArrayNode extends Node {
  *[Symbol.iterator]() {
    for (let index = 0; index < innerOf(this).value.length; index++) yield childOf(this, index);
  }
}

/** @type {ProxyHandler<any>} An object's or an array's members, as read-only properties that are nodes themselves. */
const members = {
  get(target, key, node) {
    const inner = target[INNER];
    if (key === INNER) return inner;
    if (typeof key !== "string" || !hasOwn(inner.value, key)) return Reflect.get(target, key, node);
    if (inner.kind === "object") return childOf(node, key);
    return key === "length" ? inner.value.length : childOf(node, +key);
  },
  set: () => true,
  has: (target, key) => hasOwn(target[INNER].value, key) || key in target,
  ownKeys: (target) => Object.keys(target[INNER].value),
  getOwnPropertyDescriptor(target, key) {
    const { kind, value } = target[INNER];
    if (typeof key !== "string" || !hasOwn(value, key) || (kind === "array" && key === "length")) return undefined;
    return { get: () => childOf(target, kind === "array" ? +key : key), enumerable: true, configurable: true };
  },
};

/**
 * @param {any} parent
 * @param {string | number} step
 */
function childOf(parent, step) {
  const { value, name } = innerOf(parent);
  return jsonNode(value[step], typeof step === "number" ? name : step, parent, step);
}

/**
 * @param {any} value
 * @param {string | null} [name]
 * @param {any} [parent]
 * @param {string | number} [step]
 * @returns {any}
 */
function jsonNode(value, name = null, parent = null, step = "") {
  const inner = { kind: "text", value, name, parent, step };
  if (typeof value === "string") return new Text(inner);
  if (value === null) return inner.kind = "null", new NullNode(inner);
  if (typeof value === "boolean") return inner.kind = "boolean", new BooleanNode(inner);
  if (typeof value !== "object") return inner.kind = "number", new NumberNode(inner);
  inner.kind = isArray(value) ? "array" : "object";
  return new Proxy(isArray(value) ? new ArrayNode(inner) : new ObjectNode(inner), members);
}

/** @type {Record<string, typeof Node>} */
const CLASSES = {
  element: Element,
  attribute: Attr,
  text: Text,
  comment: Comment,
  "processing-instruction": ProcessingInstruction,
  binary: BinaryNode,
};

/**
 * A node's string value.
 * @param {any} node
 * @returns {string}
 */
function stringOf(node) {
  const inner = innerOf(node);
  if (inner.value === null) return "";
  if (inner.value !== undefined && typeof inner.value !== "object") return String(inner.value);
  return inner.kind !== "document" && inner.text !== undefined
    ? inner.text
    : crossing.ask("text", crossing.lower(node));
}

exports.heldNode = (/** @type {Inner} */ inner) => new CLASSES[inner.kind](inner);
exports.innerOf = innerOf;
exports.childOf = childOf;
exports.jsonNode = jsonNode;
exports.stringOf = stringOf;
exports.copy = copy;
exports.Node = Node;
exports.Document = Document;
exports.classes = {
  ...{ Node, Document, XMLDocument, XMLNode, Element, Text, Attr, Comment, ProcessingInstruction },
  ...{ BinaryNode, NumberNode, BooleanNode, NullNode, ObjectNode, ArrayNode },
};
