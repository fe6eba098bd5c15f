// Between text and bytes: character sets, Base64, URL encoding and digests. Bytes are an `Int8Array`, signed as Java's.
"use strict";

const { define, instance } = require("./classes.cjs");
const { host, raise } = require("./exceptions.cjs");

/** @type {(bytes: any) => Uint8Array} */
const unsigned = (bytes) =>
  ArrayBuffer.isView(bytes)
    ? new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.byteLength)
    : Array.isArray(bytes)
    ? Uint8Array.from(bytes)
    : raise("IllegalArgumentException", `expected bytes, not ${bytes === null ? null : `a ${typeof bytes}`}`);

/** @type {(bytes: Uint8Array) => Int8Array} */
const signed = (bytes) => new Int8Array(bytes.buffer, bytes.byteOffset, bytes.length);

/** @param {unknown} charset */
const nameOf = (charset) => `${charset ?? "UTF-8"}`.toUpperCase().replace(/^UTF8$/, "UTF-8");

/** @type {(text: string, charset?: unknown) => Int8Array} */
function encode(text, charset) {
  const whole = text.isWellFormed() ? text : text.replace(/\p{Cs}/gu, "?"), name = nameOf(charset);
  if (name !== "UTF-8") return signed(host("UnsupportedEncodingException", "encode_text", whole, name));
  const units = /[^ -~]/.test(whole) ? unescape(encodeURIComponent(whole)) : whole, bytes = new Int8Array(units.length);
  for (let at = 0; at < units.length; at++) bytes[at] = units.charCodeAt(at);
  return bytes;
}

/** @type {(bytes: unknown, charset?: unknown) => string} */
function decode(bytes, charset) {
  const data = unsigned(bytes), name = nameOf(charset);
  if (name === "UTF-8" && data.length < 4096 && data.every((byte) => byte < 128)) return String.fromCharCode(...data);
  return host("UnsupportedEncodingException", "decode_text", data, name);
}

/** @type {(value: unknown) => Uint8Array} */
const bytesOf = (value) => unsigned(typeof value === "string" ? encode(value) : value);

const Charset = define("java.nio.charset.Charset", {
  methods: {
    name() {
      return this.$;
    },
    toString() {
      return this.$;
    },
  },
  statics: { forName: (name) => instance(Charset, nameOf(name)), defaultCharset: () => Charset.forName("UTF-8") },
});
define("java.nio.charset.StandardCharsets", {
  constants: Object.fromEntries(
    ["UTF_8", "UTF_16", "UTF_16BE", "UTF_16LE", "ISO_8859_1", "US_ASCII"].map((
      name,
    ) => [name, Charset.forName(name.split("_").join("-"))]),
  ),
});

const Encoder = define("java.util.Base64$Encoder", {
  methods: {
    encodeToString(bytes) {
      const text = unsigned(bytes).toBase64(this.$);
      return this.$.isMime ? text.replace(/.{76}(?=.)/g, "$&\r\n") : text;
    },
    encode(bytes) {
      return encode(this.encodeToString(bytes));
    },
    withoutPadding() {
      return instance(Encoder, { ...this.$, omitPadding: true });
    },
  },
});

const Decoder = define("java.util.Base64$Decoder", {
  methods: {
    decode(given) {
      const all = typeof given === "string" ? given : decode(given);
      const text = this.$.isMime ? all.replace(/[^A-Za-z0-9+/=]/g, "") : all;
      try {
        if (!/\s/.test(text)) return signed(Uint8Array.fromBase64(text, this.$));
      } catch {
        // Java's exception follows.
      }
      return raise("IllegalArgumentException", "Illegal base64 character");
    },
  },
});

const Base64 = define("java.util.Base64", {
  statics: Object.fromEntries(
    Object.entries({ "": {}, Url: { alphabet: "base64url" }, Mime: { isMime: true } }).flatMap(([kind, options]) => [
      [`get${kind}Encoder`, () => instance(Encoder, options)],
      [`get${kind}Decoder`, () => instance(Decoder, options)],
    ]),
  ),
  constants: { Encoder, Decoder },
});

define("javax.xml.bind.DatatypeConverter", {
  statics: {
    printBase64Binary: (bytes) => unsigned(bytes).toBase64(),
    parseBase64Binary: (text) => Base64.getMimeDecoder().decode(text),
    printHexBinary: (bytes) => unsigned(bytes).toHex().toUpperCase(),
    parseHexBinary: (text) => signed(Uint8Array.fromHex(text)),
  },
});

/** @type {(text: unknown, charset?: unknown) => string} */
const formEncoded = (text, charset) =>
  `${text ?? raise("NullPointerException")}`
    .replace(/[^\w.* -]+/g, (run) => unsigned(encode(run, charset)).toHex().toUpperCase().replace(/../g, "%$&"))
    .replace(/ /g, "+");

define("java.net.URLEncoder", { statics: { encode: formEncoded } });

define("java.net.URLDecoder", {
  statics: {
    decode: (text, charset) =>
      `${text ?? raise("NullPointerException")}`.replace(/\+/g, " ").replace(
        /(?:%[\da-f]{2})+|%/gi,
        (run) =>
          run === "%"
            ? raise("IllegalArgumentException", "URLDecoder: Illegal hex characters in escape (%) pattern")
            : decode(Uint8Array.fromHex(run.replace(/%/g, "")), charset),
      ),
  },
});

/** @type {(parts: Uint8Array[]) => Int8Array} */
function joined(parts) {
  const all = new Int8Array(parts.reduce((size, part) => size + part.length, 0));
  parts.reduce((at, part) => (all.set(part, at), at + part.length), 0);
  return all;
}

/** @type {(algorithm: string, data: ArrayBufferView) => Uint8Array} */
const digest = (algorithm, data) => host("NoSuchAlgorithmException", "digest", algorithm, data);

const MessageDigest = define("java.security.MessageDigest", {
  methods: {
    update(bytes, start = 0, length = Infinity) {
      this.$.parts.push(unsigned(typeof bytes === "number" ? [bytes] : bytes).slice(start, start + length));
    },
    reset() {
      this.$.parts = [];
    },
    digest(bytes) {
      if (bytes !== undefined) this.update(bytes);
      return signed(digest(this.$.algorithm, joined(this.$.parts.splice(0))));
    },
  },
  statics: {
    getInstance(algorithm) {
      if (!/^(MD5|SHA-(1|256|512))$/.test(algorithm)) digest(algorithm, new Uint8Array());
      return instance(MessageDigest, { algorithm, parts: [] });
    },
  },
});

define("org.apache.commons.codec.digest.DigestUtils", {
  statics: Object.fromEntries(
    ["md5", "sha1", "sha256", "sha512"].map((name) => [`${name}Hex`, (data) => digest(name, bytesOf(data)).toHex()]),
  ),
});

module.exports = { bytesOf, decode, encode, formEncoded, joined, signed };
