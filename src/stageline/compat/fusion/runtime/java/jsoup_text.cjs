// An HTML tree as text and as markup, the way that Jsoup writes them.
"use strict";

const { isElement } = require("./tree.cjs");

/** @typedef {import("./tree.cjs").Node} Node */

/** @param {string} names */
const setOf = (names) => new Set(names.split(" "));

const BLOCKS = setOf(
  "html head body frameset script noscript style meta link title frame noframes section nav aside hgroup header footer p " +
    "h1 h2 h3 h4 h5 h6 ul ol pre div blockquote hr address figure figcaption form fieldset ins del dl dt dd li table " +
    "caption thead tfoot tbody colgroup col tr th td video audio canvas details menu plaintext template article main " +
    "svg math center",
);
const ON_ONE_LINE = setOf("title p h1 h2 h3 h4 h5 h6 pre address li th td script style ins del");
const VOID = setOf(
  "meta link base frame img br wbr embed hr input keygen col command device area basefont bgsound menuitem param source track",
);
const KEEP_SPACE = setOf("pre plaintext textarea title");
const DATA = setOf("script style");

/** @type {(node: Node) => boolean} */
const isData = (node) => DATA.has(node.parent?.name ?? "");

/** @type {(node: Node | null) => boolean} */
const keepsSpace = (node) => node !== null && (KEEP_SPACE.has(node.name) || keepsSpace(node.parent));

/** @type {(root: Node, ownOnly?: boolean) => string} */
function textOf(root, ownOnly = false) {
  /** @type {string[]} */
  const parts = [];
  /** @type {(text: string, isExact?: boolean) => void} */
  function add(text, isExact = false) {
    const plain = isExact ? text : text.replace(/[\u200b\xad]/g, "").replace(/[ \t\n\f\r\xa0]+/g, " ");
    const part = !isExact && plain[0] === " " && parts.at(-1)?.endsWith(" ") ? plain.slice(1) : plain;
    if (part) parts.push(part);
  }
  /** @type {(parent: Node, isExact: boolean) => void} */
  function visit(parent, isExact) {
    for (const node of parent.children) {
      if (node.name === "#text" && !isData(node)) add(node.data, isExact);
      if (node.name === "br") add(" ");
      if (ownOnly || !isElement(node)) continue;
      if (BLOCKS.has(node.name)) add(" ");
      visit(node, isExact || KEEP_SPACE.has(node.name));
      if (BLOCKS.has(node.name)) add(" ");
    }
  }
  visit(root, keepsSpace(root));
  return parts.join("").trim();
}

/** @type {Record<string, string>} */
const ENTITIES = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\xa0": "&nbsp;" };

/** @type {(text: string, special: RegExp) => string} */
const escaped = (text, special) => text.replace(special, (letter) => ENTITIES[letter]);

/** @type {(parent: Node, nodes: Node[], pretty: boolean, depth?: number) => string} */
function markupOf(parent, nodes, pretty, depth = 0) {
  const indents = pretty && !keepsSpace(parent), indent = "\n" + " ".repeat(depth);
  const isBlock = BLOCKS.has(parent.name) || parent.parent === null,
    startsLine = isBlock && !ON_ONE_LINE.has(parent.name);
  return nodes.map((node, at) => {
    const opensLine = at === 0 ? startsLine : BLOCKS.has(nodes[at - 1].name);
    if (node.name === "#doctype") return node.data.trim().replace(/^<!doctype html>$/i, "<!doctype html>");
    if (node.name === "#comment") return `${indents && startsLine ? indent : ""}<!--${node.data}-->`;
    if (node.name === "#text") {
      if (isData(node)) return node.data;
      let text = escaped(node.data, /[&<>\xa0]/g);
      if (!indents) return text;
      text = text.replace(/[ \t\n\f\r]+/g, " ");
      if (at === 0 ? isBlock : opensLine) text = text.replace(/^ /, "");
      if (at + 1 === nodes.length ? isBlock : BLOCKS.has(nodes[at + 1].name)) text = text.replace(/ $/, "");
      return text && at === 0 && startsLine ? indent + text : text;
    }
    const attributes = Object.entries(node.data).map(([name, value]) => ` ${name}="${escaped(value, /[&"\xa0]/g)}"`);
    const before = nodes[at - 1], followsText = before?.name === "#text" && before.data.trim() !== "";
    const isIndented = indents && (BLOCKS.has(node.name) || (startsLine && !followsText && (at < 2 || opensLine)));
    const opening = `${isIndented ? indent : ""}<${node.name}${attributes.join("")}>`;
    if (VOID.has(node.name) && node.children.length === 0) return opening;
    const closesOnOwnLine = indents && node.children.length > 0 && BLOCKS.has(node.name) && !ON_ONE_LINE.has(node.name);
    return `${opening}${markupOf(node, node.children, pretty, depth + 1)}${
      closesOnOwnLine ? indent : ""
    }</${node.name}>`;
  }).join("");
}

module.exports = { isData, markupOf, textOf };
