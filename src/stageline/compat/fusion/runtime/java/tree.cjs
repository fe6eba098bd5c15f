// The tree that Jsoup's and the DOM's nodes are views of. Python parses; see `host/markup.py`.
"use strict";

/**
 * @typedef {object} Node
 * @property {string} name An element's, or one that starts with `#`.
 * @property {any} data An element's attributes, or else the text.
 * @property {Node | null} parent
 * @property {Node[]} children
 * @property {any} [view] The Java object, once a script has it.
 */

/** @type {(rows: [number, string, unknown][]) => Node[]} Every node in document order, the document first. */
exports.build = (rows) => {
  /** @type {Node[]} */
  const nodes = [{ name: "#document", data: {}, parent: null, children: [] }];
  for (const [parent, name, data] of rows) {
    const node = { name, data, parent: nodes[parent], children: [] };
    nodes[parent].children.push(node);
    nodes.push(node);
  }
  return nodes;
};

/** @type {(node: Node) => boolean} */
exports.isElement = (node) => node.name[0] !== "#";

/** @type {(node: Node) => Node[]} A node and all under it, in document order. */
exports.walk = (node) => {
  const found = [], waiting = [node];
  for (let next; (next = waiting.pop());) {
    found.push(next);
    for (let at = next.children.length - 1; at >= 0; at--) waiting.push(next.children[at]);
  }
  return found;
};

/** @type {(node: Node, name: string) => string | undefined} */
exports.attribute = (node, name) =>
  typeof node.data === "object" && Object.hasOwn(node.data, name) ? node.data[name] : undefined;
