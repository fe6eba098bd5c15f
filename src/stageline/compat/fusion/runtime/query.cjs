// Fusion's request and response, as views of a query record: `{request: {params, headers}, response}`.
"use strict";

const { ValueError } = require("../../../scripting/runtime/guest/values.cjs");
const { define, defined, instance } = require("./java/classes.cjs");
const { List, isCollection, itemsOf } = require("./java/collections.cjs");
const { JavaMap, mapOf } = require("./java/maps.cjs");

const QUERY = "com.lucidworks.apollo.pipeline.query.", SOLR = "com.lucidworks.apollo.solr.response.";

/** @type {(value: unknown) => any} */
const optional = (value) => require("./java/streams.cjs").optional(value);

const MultivaluedMap = define("javax.ws.rs.core.MultivaluedHashMap", {
  parent: JavaMap,
  make: () => mapOf({}, MultivaluedMap),
  methods: {
    getFirst(key) {
      return this.get(key)?.[0] ?? null;
    },
    add(key, value) {
      if (value !== null) this.computeIfAbsent(key, () => new List()).add(`${value}`);
    },
    addAll(key, values) {
      for (const value of [...itemsOf(values)]) this.add(key, value);
    },
    putSingle(key, value) {
      if (value === null) this.remove(key);
      else this.put(key, new List([`${value}`]));
    },
  },
});
defined.set("javax.ws.rs.core.MultivaluedMap", MultivaluedMap);

/** @param {Record<string, unknown>} headers A map in which the case of a name plays no part. */
function headersOf(headers) {
  /** @type {(name: any) => string} */
  const spelt = (name) => Object.keys(headers).find((own) => own.toLowerCase() === String(name).toLowerCase()) ?? name;
  const anyCase = new Proxy(headers, {
    get: (_, name) => headers[spelt(name)],
    set: (_, name, value) => Reflect.set(headers, spelt(name), value),
    deleteProperty: (_, name) => delete headers[spelt(name)],
    getOwnPropertyDescriptor: (_, name) => Object.getOwnPropertyDescriptor(headers, spelt(name)),
  });
  return mapOf(anyCase, MultivaluedMap);
}

/** @type {(values: unknown) => Record<string, string[]>} Each value as a list of texts, whatever was put there. */
const asTexts = (values) =>
  Object.fromEntries(
    Object.entries(values ?? {}).filter(([, value]) => value != null).map(([name, value]) => [
      name,
      (Array.isArray(value) || isCollection(value) ? [...value] : [value]).filter((item) => item !== null).map(String),
    ]),
  );

const Request = define(QUERY + "Request", {
  create: (given) => ({ ...given, params: asTexts(given?.params), headers: asTexts(given?.headers) }),
  methods: {
    getParams() {
      return mapOf(this.$.params, MultivaluedMap);
    },
    getParam(name) {
      return this.getParams().get(name);
    },
    getFirstParam(name) {
      return this.getParams().getFirst(name);
    },
    hasParam(name) {
      return this.getParams().containsKey(name);
    },
    addParam(name, value) {
      this.getParams().add(name, value);
      return this;
    },
    addParams(name, values) {
      this.getParams().addAll(name, values);
      return this;
    },
    putSingleParam(name, value) {
      this.getParams().putSingle(name, value);
      return this;
    },
    putParams(name, values) {
      this.getParams().put(name, new List(values));
      return this;
    },
    removeParam(name) {
      this.getParams().remove(name);
      return this;
    },
    clearParams() {
      this.getParams().clear();
      return this;
    },
    getHeaders() {
      return headersOf(this.$.headers);
    },
    getHeader(name) {
      return this.getHeaders().get(name);
    },
    getFirstHeader(name) {
      return this.getHeaders().getFirst(name);
    },
    addHeader(name, value) {
      this.getHeaders().add(name, value);
      return this;
    },
    toString() {
      return `Request [params=${this.getParams()}]`;
    },
    toJSON() {
      return { ...this.$, params: asTexts(this.$.params), headers: asTexts(this.$.headers) };
    },
  },
});

/** @type {(value: any) => any} The plain object behind a map or a document. */
const plain = (value) => value?.toJSON?.() ?? value;

const ResponseDocument = define(SOLR + "ResponseDocument", {
  parent: JavaMap,
  make: (fields) => mapOf({ ...plain(fields) }, ResponseDocument),
  methods: {
    getField: JavaMap.prototype.get,
    putField: JavaMap.prototype.put,
    removeField: JavaMap.prototype.remove,
    hasField: JavaMap.prototype.containsKey,
    getFieldNames: JavaMap.prototype.keySet,
    getFields() {
      return this;
    },
  },
});

/** @type {(this: any, name: string, value: unknown) => void} */
function append(name, value) {
  this.getUnderlyingObject().put(name, value);
}

const JSONResponse = define(SOLR + "JSONResponse", {
  create: (body) => plain(body) ?? {},
  methods: {
    getUnderlyingObject() {
      return mapOf(this.$);
    },
    getDocuments() {
      return new List(Array.from(plain(this.$.response)?.docs ?? [], (doc) => mapOf(plain(doc), ResponseDocument)));
    },
    updateDocuments(docs) {
      this.$.response = { ...plain(this.$.response), docs: Array.from(itemsOf(docs), plain) };
    },
    getNumFound() {
      return optional(plain(this.$.response)?.numFound);
    },
    getMaxScore() {
      return optional(plain(this.$.response)?.maxScore);
    },
    appendObject: append,
    appendStringList: append,
    appendString(name, value) {
      append.call(this, name, `${value}`);
    },
    toString() {
      return JSON.stringify(this.$);
    },
    toJSON() {
      return this.$;
    },
  },
});

define(SOLR + "RawResponse", {
  parent: JSONResponse,
  create(stream, _type, charset) {
    const text = require("./java/encodings.cjs").decode(stream.readAllBytes(), charset);
    try {
      return require("../../../scripting/runtime/guest/values.cjs").decode(text);
    } catch {
      return require("./java/classes.cjs").refuse("a RawResponse must hold JSON");
    }
  },
});

const Response = define(QUERY + "Response", {
  create: (headers, entity) => ({ headers, entity }),
  methods: {
    getInnerResponse() {
      return this.$.entity;
    },
    getInitialEntity() {
      return this.$.entity;
    },
    getHeaders() {
      return this.$.headers ??= new MultivaluedMap();
    },
    toString() {
      return `${this.$.entity}`;
    },
    toJSON() {
      return this.$.entity;
    },
  },
});

const Exchange = define(QUERY + "QueryRequestAndResponse", {
  statics: { create: (request, response) => instance(Exchange, { request, response }) },
});

define("org.apache.solr.client.solrj.util.ClientUtils", {
  statics: {
    escapeQueryChars: (text) => `${text}`.replace(/[\\+\-!():^[\]"{}~*?|&;/]|(?![\xa0\u2007\u202f\ufeff])\s/g, "\\$&"),
  },
});

/** @typedef {{request: any, response: any}} Pair */

/** @type {(record: any) => Pair} */
exports.exchangeOf = ({ request, response }) => {
  if (typeof request !== "object" || request === null) {
    throw new ValueError('the record is not a query: it has no "request" with "params" and "headers"');
  }
  return { request: new Request(request), response: response ? new Response(null, new JSONResponse(response)) : null };
};

/** @type {(record: object, given: Pair, returned: any) => object} A script may return a replacement for either half. */
exports.recordAfter = (record, given, returned) => {
  const { request, response } = returned instanceof Exchange ? returned.$ : given;
  return {
    ...record,
    request: plain(returned instanceof Request ? returned : request),
    response: plain(plain(returned instanceof Response ? returned : response)) ?? null,
  };
};
