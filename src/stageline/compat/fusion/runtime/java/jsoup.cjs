// Jsoup: parsing, selecting, reading, and the common changes to a tree.
"use strict";

const { define, defined, extend, instance, refuse, register } = require("./classes.cjs");
const { List } = require("./collections.cjs");
const { host, raise } = require("./exceptions.cjs");
const { compile, hasClass, placeOf, select } = require("./jsoup_selector.cjs");
const { isData, markupOf, textOf } = require("./jsoup_text.cjs");
const { attribute, build, isElement, walk } = require("./tree.cjs");

/** @typedef {import("./tree.cjs").Node & {base?: string, pretty?: boolean}} Node */

/** @type {(node?: Node | null) => any} */
const viewOf = (node) =>
  node
    ? node.view ??= instance(node.name === "#document" ? Document : isElement(node) ? Element : TextNode, node)
    : null;

/** @type {(nodes: Node[]) => any} */
const elementsOf = (nodes) => new Elements(nodes.map(viewOf));

/** @type {(node: Node) => Node} */
const rootOf = (node) => node.parent ? rootOf(node.parent) : node;

/** @type {(html: unknown, base?: string, asXml?: boolean) => Node} */
function parse(html, base = "", asXml = false) {
  if (html == null) raise("IllegalArgumentException", "String input must not be null");
  const [root] = build(host("IllegalArgumentException", "parse_html", `${html}`.toWellFormed(), asXml));
  return Object.assign(root, { base: select(root, "base[href]")[0]?.data.href ?? base });
}

/** @type {(html: unknown) => Node[]} */
const fragment = (html) => select(parse(`<body>${html}`), "body")[0].children;

/** @type {(parent: Node, children: Node[]) => unknown} */
function setChildren(parent, children) {
  parent.children = children;
  for (const child of children) child.parent = parent;
  return viewOf(parent);
}

/** @type {(text: unknown) => Node} */
const textNode = (text) => ({ name: "#text", data: `${text}`, parent: null, children: [] });

/** @type {(nodes: Node[], standIns: (node: Node) => Node[]) => void} Replace nodes, going once through each parent. */
function replace(nodes, standIns) {
  const chosen = new Set(nodes);
  /** @type {(node: Node) => Node[]} */
  const after = (node) =>
    chosen.has(node) ? standIns(node).flatMap((each) => each === node ? node : after(each)) : [node];
  for (const parent of new Set(nodes.map((node) => node.parent))) {
    if (parent) setChildren(parent, parent.children.flatMap(after));
  }
}

/** @type {(node: Node, nodes: Node[]) => string} */
function markup(parent, nodes) {
  const pretty = rootOf(parent).pretty ?? true, text = markupOf(parent, nodes, pretty);
  return pretty ? text.trim() : text;
}

const JsoupNode = define("org.jsoup.nodes.Node", {
  methods: {
    nodeName() {
      return this.$.name;
    },
    parent() {
      return viewOf(this.$.parent);
    },
    childNodes() {
      return new List(this.$.children.map(viewOf));
    },
    nextSibling() {
      const all = this.$.parent?.children ?? [];
      return viewOf(all[all.indexOf(this.$) + 1]);
    },
    remove() {
      replace([this.$], () => []);
    },
    unwrap() {
      replace([this.$], (node) => node.children);
    },
    before(html) {
      replace([this.$], (node) => [...fragment(html), node]);
      return this;
    },
    after(html) {
      replace([this.$], (node) => [node, ...fragment(html)]);
      return this;
    },
    outerHtml() {
      return markup(this.$.parent ?? this.$, this.$.name === "#document" ? this.$.children : [this.$]);
    },
    toString() {
      return this.outerHtml();
    },
  },
});

const TextNode = define("org.jsoup.nodes.TextNode", {
  parent: JsoupNode,
  methods: {
    text() {
      return this.$.data.replace(/[ \t\n\f\r\xa0]+/g, " ");
    },
    getWholeText() {
      return this.$.data;
    },
    isBlank() {
      return this.text().trim() === "";
    },
  },
});

/** @type {(element: any, test: (node: Node) => boolean) => any} */
const where = (element, test) => elementsOf(walk(element.$).filter((node) => isElement(node) && test(node)));

/** @type {(node: Node, step: number) => unknown} */
const elementBeside = (node, step) => viewOf(placeOf(node).elements[placeOf(node).at + step]);

const Element = define("org.jsoup.nodes.Element", {
  parent: JsoupNode,
  methods: {
    select(query) {
      return elementsOf(select(this.$, query));
    },
    selectFirst(query) {
      return this.select(query).first();
    },
    is(query) {
      return compile(query)(this.$, rootOf(this.$));
    },
    getAllElements() {
      return this.select("*");
    },
    getElementById(id) {
      return where(this, (node) => attribute(node, "id") === id).first();
    },
    getElementsByTag(name) {
      return where(this, (node) => node.name.toLowerCase() === name.toLowerCase());
    },
    getElementsByClass(name) {
      return where(this, (node) => hasClass(node, name));
    },
    getElementsByAttribute(name) {
      return this.select(`[${name}]`);
    },
    getElementsByAttributeValue(name, value) {
      return where(this, (node) => attribute(node, name)?.toLowerCase() === value.toLowerCase());
    },
    children() {
      return elementsOf(this.$.children.filter(isElement));
    },
    child(index) {
      return this.children().get(index);
    },
    nextElementSibling() {
      return elementBeside(this.$, 1);
    },
    previousElementSibling() {
      return elementBeside(this.$, -1);
    },
    textNodes() {
      return new List(this.$.children.filter((/** @type {Node} */ node) => node.name === "#text").map(viewOf));
    },
    tagName() {
      return this.$.name;
    },
    id() {
      return this.attr("id");
    },
    className() {
      return this.attr("class").trim();
    },
    hasClass(name) {
      return hasClass(this.$, name);
    },
    val() {
      return this.$.name === "textarea" ? this.text() : this.attr("value");
    },
    attr(name, value) {
      if (value !== undefined) return this.$.data[name] = `${value}`, this;
      if (name.startsWith("abs:")) return this.absUrl(name.slice(4));
      return attribute(this.$, name) ?? attribute(this.$, name.toLowerCase()) ?? "";
    },
    hasAttr(name) {
      return attribute(this.$, name) !== undefined;
    },
    removeAttr(name) {
      delete this.$.data[name];
      return this;
    },
    absUrl(name) {
      const url = this.hasAttr(name)
        ? require("./net.cjs").resolved(rootOf(this.$).base ?? "", this.attr(name).trim())
        : "";
      return /^[a-z][\w+.-]*:/i.test(url) ? url : "";
    },
    text(text) {
      return text === undefined ? textOf(this.$) : setChildren(this.$, [textNode(text)]);
    },
    ownText() {
      return textOf(this.$, true);
    },
    wholeText() {
      return walk(this.$).filter((node) => node.name === "#text" && !isData(node)).map((node) => node.data).join("");
    },
    hasText() {
      return this.text() !== "";
    },
    data() {
      return walk(this.$).filter(isData).map((node) => node.data).join("");
    },
    html(html) {
      return html === undefined ? markup(this.$, this.$.children) : setChildren(this.$, fragment(html));
    },
    append(html) {
      return setChildren(this.$, [...this.$.children, ...fragment(html)]);
    },
    prepend(html) {
      return setChildren(this.$, [...fragment(html), ...this.$.children]);
    },
    empty() {
      return setChildren(this.$, []);
    },
  },
});

const Document = define("org.jsoup.nodes.Document", {
  parent: Element,
  methods: {
    title() {
      return this.selectFirst("title")?.text().replace(/[ \t\n\f\r\xa0]+/g, " ") ?? "";
    },
    head() {
      return this.selectFirst("head");
    },
    body() {
      return this.selectFirst("body");
    },
    outputSettings() {
      const settings = { prettyPrint: (/** @type {boolean} */ pretty) => (this.$.pretty = pretty, settings) };
      return settings;
    },
  },
});

class Elements extends List {}

/** @type {(elements: any[]) => Node[]} */
const nodesOf = (elements) => elements.map((element) => element.$);

/** @type {(method: string, between: string) => (this: any[], value?: unknown) => unknown} */
const joining = (method, between) =>
  function (value) {
    const each = this.map((element) => element[method](value));
    return value === undefined ? each.reduce((all, text) => all ? all + between + text : text, "") : this;
  };

extend(Elements.prototype, {
  text: joining("text", " "),
  html: joining("html", "\n"),
  outerHtml: joining("outerHtml", "\n"),
  toString: joining("outerHtml", "\n"),
  append: joining("append", ""),
  prepend: joining("prepend", ""),
  before: joining("before", ""),
  after: joining("after", ""),
  removeAttr: joining("removeAttr", ""),
  first() {
    return this[0] ?? null;
  },
  last() {
    return this.at(-1) ?? null;
  },
  eq(index) {
    return new Elements(this.slice(index, index + 1));
  },
  select(query) {
    return elementsOf([...new Set(nodesOf(this).flatMap((node) => select(node, query)))]);
  },
  not(query) {
    return new Elements(this.filter((/** @type {any} */ element) => !element.is(query)));
  },
  attr(name, value) {
    if (value === undefined) return this.eachAttr(name)[0] ?? "";
    for (const element of this) element.attr(name, value);
    return this;
  },
  hasAttr(name) {
    return this.eachAttr(name).length > 0;
  },
  eachAttr(name) {
    return new List(
      [...this].filter((element) => element.hasAttr(name.replace(/^abs:/, ""))).map((element) => element.attr(name)),
    );
  },
  eachText() {
    return new List([...this].map((element) => element.text()).filter(Boolean));
  },
  hasText() {
    return this.eachText().length > 0;
  },
  remove(item) {
    if (item !== undefined) return Reflect.get(List.prototype, "remove").call(this, item);
    replace(nodesOf(this), () => []);
    return this;
  },
  unwrap() {
    replace(nodesOf(this), (node) => node.children);
    return this;
  },
});
register("org.jsoup.select.Elements", Elements);

const Parser = define("org.jsoup.parser.Parser", {
  statics: {
    htmlParser: () => instance(Parser, false),
    xmlParser: () => instance(Parser, true),
    unescapeEntities: (text) =>
      walk(parse(`<body><pre>\n${`${text}`.replace(/</g, "&lt;")}`)).findLast((node) => node.name === "#text")?.data ??
        "",
  },
});

const Safelist = define("org.jsoup.safety.Safelist", {
  statics: {
    none: () => instance(Safelist, []),
    simpleText: () => instance(Safelist, ["b", "em", "i", "strong", "u"]),
  },
});
defined.set("org.jsoup.safety.Whitelist", Safelist);

/** @type {(node: Node, allowed: string[]) => Node[]} */
function cleaned(node, allowed) {
  if (node.name === "#text") return isData(node) ? [] : [node];
  const children = node.children.flatMap((child) => cleaned(child, allowed));
  return allowed.includes(node.name) ? [{ ...node, data: {}, children }] : children;
}

const Connection = define("org.jsoup.Connection", {
  methods: {
    header(name, value) {
      this.$.headers[name] = value;
      return this;
    },
    userAgent(name) {
      return this.header("user-agent", name);
    },
    timeout() {
      return this;
    },
    get() {
      const { status, body } = require("./net.cjs").send("GET", this.$.url, this.$.headers);
      if (status >= 400) raise("IOException", `HTTP error fetching URL. Status=${status}`);
      return viewOf(parse(typeof body === "string" ? body : require("./encodings.cjs").decode(body), this.$.url));
    },
  },
});

define("org.jsoup.Jsoup", {
  statics: {
    parse(html, ...rest) {
      if (html?.readAllBytes) html = require("./io.cjs").restOf(html, rest.shift());
      else if (html?.openStream) refuse("Jsoup.parse takes text or a stream; for a URL, use Jsoup.connect");
      return viewOf(
        parse(html, typeof rest[0] === "string" ? rest[0] : "", rest.find((each) => each instanceof Parser)?.$),
      );
    },
    parseBodyFragment: (html, base) => viewOf(parse(`<body>${html}`, base)),
    clean(html, ...rest) {
      const allowed = rest.find((each) => each instanceof Safelist).$, [body] = select(parse(`<body>${html}`), "body");
      return setChildren(body, cleaned(body, allowed)) && markup(body, body.children);
    },
    connect: (url) => instance(Connection, { url: `${url}`, headers: {} }),
  },
});
