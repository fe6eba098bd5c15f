// Java's exceptions, which scripts throw, catch and ask for their message.
"use strict";

const batch = require("../../../../scripting/runtime/guest/batch.cjs");
const { call, HostError } = require("../../../../scripting/runtime/guest/python.cjs");
const { classObject, defined, extend, register } = require("./classes.cjs");

class Throwable extends Error {
  /**
   * @param {unknown} [message]
   * @param {unknown} [cause]
   */
  constructor(message, cause) {
    super(message == null ? undefined : `${message}`, { cause: message instanceof Error ? message : cause ?? null });
  }
}

extend(Throwable.prototype, {
  getLocalizedMessage() {
    return this.getMessage();
  },
  getCause() {
    return this.cause;
  },
  getClass() {
    return classObject(this.name);
  },
});

// Nashorn's own errors have no getMessage. Here they do, or a handler that calls it would hide the first error.
extend(Error.prototype, {
  getMessage() {
    return this.message || null;
  },
  printStackTrace(writer) {
    if (writer?.println) writer.println(this.stack);
    else if (batch.settings.levels.includes("error")) batch.log("error", `${this.stack}`);
  },
});

const CHILDREN = {
  "java.lang.Throwable": ["java.lang.Exception"],
  "java.lang.Exception": [
    "java.lang.RuntimeException",
    "java.lang.InterruptedException",
    "java.io.IOException",
    "java.net.URISyntaxException",
    "java.security.NoSuchAlgorithmException",
    "java.text.ParseException",
    "javax.xml.xpath.XPathExpressionException",
    "org.xml.sax.SAXException",
  ],
  "java.lang.RuntimeException": [
    "java.lang.ArithmeticException",
    "java.lang.IllegalArgumentException",
    "java.lang.IllegalStateException",
    "java.lang.IndexOutOfBoundsException",
    "java.lang.NullPointerException",
    "java.lang.UnsupportedOperationException",
    "java.time.format.DateTimeParseException",
    "java.util.NoSuchElementException",
    "org.json.JSONException",
  ],
  "java.lang.IllegalArgumentException": ["java.lang.NumberFormatException", "java.util.regex.PatternSyntaxException"],
  "java.io.IOException": ["java.io.UnsupportedEncodingException", "java.net.MalformedURLException"],
};

/** @type {Record<string, new (message?: string) => Error>} Each exception class, by its simple name. */
const exceptions = {};

/**
 * @param {string} name
 * @param {any} type
 */
function add(name, type) {
  Object.defineProperty(type.prototype, "name", { value: name, writable: true });
  exceptions[name.slice(name.lastIndexOf(".") + 1)] = register(name, type);
}

add("java.lang.Throwable", Throwable);
for (const [parent, names] of Object.entries(CHILDREN)) {
  for (const name of names) add(name, class extends defined.get(parent) {});
}

/**
 * Throw an exception, given its simple name.
 * @param {string} name
 * @param {string} [message]
 * @returns {never}
 */
function raise(name, message) {
  throw new exceptions[name](message);
}

/**
 * Call a host function, and throw its error as this Java exception.
 * @param {string} exception
 * @param {string} method
 * @param {...unknown} args
 * @returns {any}
 */
function host(exception, method, ...args) {
  try {
    return call(method, ...args);
  } catch (error) {
    throw error instanceof HostError ? new exceptions[exception](error.message) : error;
  }
}

module.exports = { host, raise };
