// `NodeBuilder`. It gathers parts, of which Python makes XML.
"use strict";

const crossing = require("./crossing.cjs");
const { Document, Node, copy, innerOf, jsonNode } = require("./nodes.cjs");
const { error } = require("./state.cjs");
const { Sequence, itemsOf } = require("./values.cjs");

class NodeBuilder {
  /** @type {any[]} The open elements, after the top level. */
  #open = [{ children: [] }];
  #document = false;
  /** @type {string | null} */
  #binary = null;
  /** @type {any[]} What was added at the top level, if all of it may be JSON. */
  #values = [];

  /** @param {object} part */
  #add(part) {
    this.#open.at(-1).children.push(part);
    return this;
  }

  startDocument() {
    this.#document = true;
    return this;
  }

  endDocument() {
    return this;
  }

  /** @param {any} content */
  addDocument(content) {
    this.startDocument();
    return typeof content === "function" ? (content(this), this) : this.addText(content);
  }

  /**
   * @param {string} name
   * @param {string | null} [namespace]
   */
  startElement(name, namespace = null) {
    const element = { name: String(name), namespace, attributes: [], children: [] };
    this.#add(element).#open.push(element);
    return this;
  }

  endElement() {
    if (this.#open.length === 1) throw error("XDMP-NODEBUILDER: no element is open");
    this.#open.pop();
    return this;
  }

  /**
   * @param {string} name
   * @param {any} content Text, or a function that adds the content.
   * @param {string} [namespace]
   */
  addElement(name, content, namespace) {
    this.startElement(name, namespace);
    if (typeof content === "function") content(this);
    else this.addText(content ?? "");
    return this.endElement();
  }

  /**
   * @param {string} name
   * @param {unknown} value
   * @param {string | null} [namespace]
   */
  addAttribute(name, value, namespace = null) {
    if (this.#open.length === 1) throw error("XDMP-NODEBUILDER: an attribute needs an open element");
    this.#open.at(-1).attributes.push([String(name), String(value), namespace]);
    return this;
  }

  /** @param {unknown} text */
  addText(text) {
    return this.#add({ node: String(text) });
  }

  /** @param {unknown} text */
  addComment(text) {
    return this.#add({ comment: String(text) });
  }

  /**
   * @param {string} target
   * @param {unknown} text
   */
  addProcessingInstruction(target, text) {
    return this.#add({ target, text: String(text) });
  }

  /** @param {unknown} hex */
  addBinary(hex) {
    this.#binary = String(hex);
    return this;
  }

  /** @param {unknown} number */
  addNumber(number) {
    return this.addNode(jsonNode(Number(number)));
  }

  /** @param {unknown} value */
  addBoolean(value) {
    return this.addNode(jsonNode(Boolean(value)));
  }

  addNull() {
    return this.addNode(jsonNode(null));
  }

  /** @param {any} node */
  addNode(node) {
    for (const item of itemsOf(node)) {
      if (this.#open.length === 1) this.#values.push(item);
      if (item instanceof Document && this.#open.length === 1) this.#document = true;
      this.#add({ node: crossing.lower(item) });
    }
    return this;
  }

  /** @returns {any} */
  toNode() {
    const { children } = this.#open[0];
    const json = children.length === 1 && this.#values.length === 1 ? jsonOf(this.#values[0]) : undefined;
    if (json !== undefined && !this.#document) return jsonNode(json);
    if (json !== undefined) return crossing.call("xdmp:to-json", [json]);
    const made = crossing.ask("make", {
      [crossing.TAG]: "built",
      children,
      document: this.#document,
      binary: this.#binary,
    });
    return made instanceof Sequence ? Sequence.head(made) : made;
  }
}

/**
 * The JSON that a node or a plain value stands for, if it is JSON.
 * @param {any} item
 */
function jsonOf(item) {
  if (item instanceof Node) {
    return innerOf(item instanceof Document && innerOf(item).number === undefined ? item.root : item).value;
  }
  if (typeof item !== "object") return item;
  const lowered = crossing.lower(item);
  return lowered === item ? copy(item) : crossing.call("xdmp:to-json", [item]).toObject();
}

exports.NodeBuilder = NodeBuilder;
