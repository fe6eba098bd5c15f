// Dotted Java names, `Java`, and the ways to import a class. A class's module is loaded when it is first named.
"use strict";

const batch = require("../../../../scripting/runtime/guest/batch.cjs");
const { call } = require("../../../../scripting/runtime/guest/python.cjs");
const { NAME, defined, hide, refuse } = require("./classes.cjs");
const { itemsOf } = require("./collections.cjs");

const PATH = Symbol("package");
const BUILT_INS = new Set(Object.getOwnPropertyNames(globalThis));
/** @type {Record<string, unknown>} */
const ARRAYS = { "byte[]": Int8Array, "int[]": Int32Array, "double[]": Float64Array };

/** @type {Record<string, string> | undefined} */
let modules;
let importsPackages = false;

/** @returns {Record<string, string>} */
const classes = () => modules ??= call("java_classes");

/** @param {string} name */
function provided(name) {
  if (!defined.has(name) && Object.hasOwn(classes(), name)) require(`../${classes()[name]}.cjs`);
  return defined.get(name);
}

/** @param {string} path */
function notProvided(path) {
  return refuse(`the Java class ${/^(?:[a-z_]\w*\.)*[A-Z]\w*/.exec(path)?.[0] ?? path} is not provided`);
}

/** Finds a package's member once; after that it is an own property. */
const members = new Proxy({}, {
  get(_, name, owner) {
    if (typeof name !== "string" || name === "toJSON") return undefined;
    const path = owner[PATH] ? `${owner[PATH]}.${name}` : name;
    const value = (/^[A-Z]/.test(name) && provided(path)) || packageAt(path);
    Object.defineProperty(owner, name, { value });
    return value;
  },
});

/**
 * A package, or a class that is not provided. As in Nashorn, it is harmless until it is used.
 * @param {string} path
 * @returns {any}
 */
function packageAt(path) {
  const node = function () {
    notProvided(path);
  };
  for (const own of ["name", "length"]) Reflect.deleteProperty(node, own);
  const text = () => /(^|\.)[A-Z]/.test(path) ? notProvided(path) : "[object JavaPackage]";
  hide(node, { [PATH]: path, [Symbol.toPrimitive]: text, [Symbol.hasInstance]: () => false, toString: text });
  return Object.setPrototypeOf(node, members);
}

/**
 * Give `scope` the simple name of a class, or of each class of a package. JavaScript's built-ins keep their names.
 * @param {object} scope
 * @param {any} imported
 */
function bring(scope, imported) {
  /** @type {string} */
  const path = imported?.[NAME] ?? imported?.[PATH] ?? "";
  const isClass = /\.[A-Z]\w*$/.test(path);
  importsPackages ||= !isClass;
  for (const name of isClass ? [path] : Object.keys(classes())) {
    const simple = name.slice(name.lastIndexOf(".") + 1);
    if (BUILT_INS.has(simple) || !(isClass || name === `${path}.${simple}`)) continue;
    if (!isClass && simple in scope) continue;
    const get = () => isClass ? imported : provided(name);
    const set = (/** @type {unknown} */ value) => hide(scope, { [simple]: value });
    Reflect.defineProperty(scope, simple, { get, set, configurable: true });
  }
  return imported;
}

/** @param {...unknown} imports */
function JavaImporter(...imports) {
  const scope = Object.create(null);
  for (const imported of imports) bring(scope, imported);
  hide(scope, { importPackage: bring.bind(null, scope), importClass: bring.bind(null, scope) });
  return scope;
}

/** @param {string} name */
function arrayType(name) {
  return ARRAYS[name] ?? function (/** @type {number} */ length) {
    return new Array(length).fill(/^(long|short|float)\[/.test(name) ? 0 : null);
  };
}

const Java = {
  /** @param {string} name */
  type(name) {
    if (name.endsWith("[]")) return arrayType(name);
    const [outer, ...inner] = name.split(/\$|(?<=\.[A-Z]\w*)\./);
    const found = inner.reduce((type, member) => type?.[member], provided(outer));
    // While the script loads there is no record to fail, and the class may never be used.
    return found ?? (batch.index() < 0 ? packageAt(name) : notProvided(name));
  },
  from: (/** @type {unknown} */ items) => items == null ? null : [...itemsOf(items)],
  /** @type {(items: unknown, type?: any) => unknown} */
  to(items, type = "java.lang.Object[]") {
    const target = typeof type === "string" ? Java.type(type) : type;
    if (items == null) return null;
    if (target[NAME]) return new (provided("java.util.ArrayList"))(items);
    return target.from ? target.from(itemsOf(items)) : [...itemsOf(items)];
  },
  isJavaObject: (/** @type {any} */ value) => typeof value === "object" && value?.[NAME] !== undefined,
  isType: (/** @type {any} */ value) => typeof value === "function" && value[NAME] !== undefined,
  asJSONCompatible: (/** @type {unknown} */ value) => require("./maps.cjs").asJava(value),
  synchronized: (/** @type {unknown} */ action) => action,
  extend: () => refuse("Java.extend is not provided"),
};

const Packages = packageAt("");

exports.globals = {
  Packages,
  Java,
  JavaImporter,
  importClass: (/** @type {unknown[]} */ ...types) => types.map((type) => bring(globalThis, type))[0],
  importPackage: (/** @type {unknown[]} */ ...packages) => packages.forEach((each) => bring(globalThis, each)),
  ...Object.fromEntries(["java", "javax", "org", "com", "net", "edu"].map((root) => [root, Packages[root]])),
};

/**
 * The name that an error says is not defined, if it looks like a class of an imported package.
 * @param {unknown} error
 */
exports.missedClass = (error) =>
  importsPackages && error instanceof ReferenceError
    ? /^([A-Z]\w*) is not defined$/.exec(error.message)?.[1]
    : undefined;
