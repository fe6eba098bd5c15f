// SimpleDateFormat's patterns. Unlike `java.time`'s, they are lenient: fields roll over, and trailing text is ignored.
"use strict";

const { refuse } = require("./classes.cjs");
const { raise } = require("./exceptions.cjs");
const zones = require("./zones.cjs");

/** @typedef {{letter: string, count: number, literal: string}} Token */
/** @typedef {{tokens: Token[], zone: any, locale: string, lenient: boolean}} Format */

const DAY = 86_400_000;
const ZONE = /(?:GMT|UTC)?[-+]\d\d?(?::?\d\d)?|[A-Za-z]{1,4}/y;
const LIMITS = { M: 12, d: 31, H: 23, k: 24, K: 11, h: 12, m: 59, s: 59, S: 999 };

/** @type {(year: number, month: number, day: number) => number} Unlike `Date.UTC`, it takes the year 20 as that. */
const dayAt = (year, month, day) => new Date(0).setUTCFullYear(year, month, day);

/** @type {(pattern: string) => Token[]} */
const tokensOf = (pattern) =>
  Array.from(pattern.matchAll(/([A-Za-z])\1*|'((?:[^']|'')*)'|./gs), ([text, letter = "", inQuotes]) => {
    if (text === "'") raise("IllegalArgumentException", "Unterminated quote");
    if (!"GyYMLwWDdFEuaHkKhmsSzZX".includes(letter)) {
      raise("IllegalArgumentException", `Illegal pattern character '${letter}'`);
    }
    return {
      letter: letter === "L" ? "M" : letter,
      count: text.length,
      literal: inQuotes === undefined ? text : inQuotes.replace(/''/g, "'") || "'",
    };
  });

/** @type {Map<string, string[]>} */
const nameLists = new Map();

/** @type {(letter: string, isLong: boolean, locale: string) => string[]} Months from January, days from Sunday. */
function namesOf(letter, isLong, locale) {
  if (letter === "a" || letter === "G") return letter === "a" ? ["AM", "PM"] : ["BC", "AD"];
  const key = `${letter} ${isLong} ${locale}`;
  if (!nameLists.has(key)) {
    const options = { timeZone: "UTC", [letter === "M" ? "month" : "weekday"]: isLong ? "long" : "short" };
    const format = new Intl.DateTimeFormat(locale.startsWith("en") ? "en-US" : locale, options);
    const days = Array.from(
      { length: letter === "M" ? 12 : 7 },
      (_, at) => letter === "M" ? dayAt(2023, at, 1) : dayAt(2023, 0, at + 1),
    );
    nameLists.set(key, days.map((day) => format.format(day)));
  }
  return nameLists.get(key) ?? [];
}

/** @param {Token} token */
const isNamed = ({ letter, count }) =>
  letter === "E" || letter === "a" || letter === "G" || (letter === "M" && count > 2);

/** @param {Token | undefined} token */
const isNumber = (token) => token !== undefined && !"zZX".includes(token.letter) && !isNamed(token);

/** @type {(date: Date) => number} */
const dayOfYear = (date) => Math.floor((+date - dayAt(date.getUTCFullYear(), 0, 1)) / DAY) + 1;

/** @type {(date: Date) => Date} A week runs from Sunday, and belongs to the year of its Saturday. */
const saturdayOf = (date) => new Date(+date + (6 - date.getUTCDay()) * DAY);

/** @type {Record<string, (local: Date) => number>} */
const FIELDS = {
  G: () => 1,
  y: (date) => date.getUTCFullYear(),
  Y: (date) => saturdayOf(date).getUTCFullYear(),
  M: (date) => date.getUTCMonth() + 1,
  w: (date) => Math.ceil(dayOfYear(saturdayOf(date)) / 7),
  W: (date) => Math.ceil((date.getUTCDate() + 6 - date.getUTCDay()) / 7),
  D: dayOfYear,
  d: (date) => date.getUTCDate(),
  F: (date) => Math.ceil(date.getUTCDate() / 7),
  E: (date) => date.getUTCDay(),
  u: (date) => date.getUTCDay() || 7,
  a: (date) => +(date.getUTCHours() >= 12),
  H: (date) => date.getUTCHours(),
  k: (date) => date.getUTCHours() || 24,
  K: (date) => date.getUTCHours() % 12,
  h: (date) => date.getUTCHours() % 12 || 12,
  m: (date) => date.getUTCMinutes(),
  s: (date) => date.getUTCSeconds(),
  S: (date) => date.getUTCMilliseconds(),
};

/** @type {(format: Format, millis: number) => string} */
function written({ tokens, zone, locale }, millis) {
  const offset = zone.getOffset(millis), local = new Date(millis + offset);
  let text = "";
  for (const token of tokens) {
    const { letter, count } = token;
    if (!letter) text += token.literal;
    else if (letter === "z") text += zones.displayName(zone, millis, count > 3);
    else if (letter === "Z") text += zones.offsetText(offset, "");
    else if (letter === "X") {
      text += offset ? zones.offsetText(offset, count > 2 ? ":" : "").slice(0, count > 1 ? 6 : 3) : "Z";
    } else if (isNamed(token)) text += namesOf(letter, count > 3, locale)[FIELDS[letter](local) - +(letter === "M")];
    else {text += `${FIELDS[letter](local) % (count === 2 && "yY".includes(letter) ? 100 : Infinity)}`.padStart(
        count,
        "0",
      );}
  }
  return text;
}

/** @type {(token: Token, next: Token | undefined, text: string, locale: string) => [number, number]} A value, and its length. */
function fieldAt(token, next, text, locale) {
  const { letter, count } = token;
  if (isNamed(token)) {
    for (const names of [true, false].map((isLong) => namesOf(letter, isLong, locale))) {
      const at = names.findIndex((name) => text.slice(0, name.length).toLowerCase() === name.toLowerCase());
      if (at >= 0) return [at + +(letter === "M"), names[at].length];
    }
    return [NaN, 0];
  }
  if (!isNumber(token)) {
    ZONE.lastIndex = 0;
    const zone = ZONE.exec(text)?.[0] ?? "?";
    return [zone === "Z" && letter !== "X" ? NaN : zones.parsedOffset(zone), zone.length];
  }
  const digits = /^-?\d+/.exec(isNumber(next) ? text.slice(0, count) : text)?.[0] ?? "?";
  if (!"yY".includes(letter) || count > 2 || !/^\d\d$/.test(digits)) return [+digits, digits.length];
  const first = new Date().getUTCFullYear() - 80;
  return [first + (+digits + 100 - first % 100) % 100, 2];
}

/** @type {(format: Format, text: string) => number} The moment, or NaN. */
function read({ tokens, zone, locale, lenient }, text) {
  /** @type {Record<string, number>} */
  const got = {};
  for (const [at, token] of tokens.entries()) {
    if (!token.letter && !text.startsWith(token.literal)) return NaN;
    if ("YwWF".includes(token.letter || "-")) {
      refuse(`parsing a date with ${token.letter} is not provided; the year is yyyy`);
    }
    if (token.letter) text = text.replace(/^[ \t]+/, "");
    const [value, length] = token.letter ? fieldAt(token, tokens[at + 1], text, locale) : [0, token.literal.length];
    if (Number.isNaN(value)) return NaN;
    got[token.letter.replace(/[ZX]/, "z")] = value, text = text.slice(length);
  }
  const { y = 1970, M = 1, d = 1, m = 0, s = 0, S = 0 } = got;
  const hour = got.H ?? (got.k === 24 ? 0 : got.k) ?? (got.K ?? (got.h === 12 ? 0 : got.h) ?? 0) + 12 * (got.a ?? 0);
  const day = "D" in got ? dayAt(y, 0, got.D) : dayAt(y, M - 1, d);
  const isExact = Object.entries(LIMITS).every(([letter, most]) => !(got[letter] > most || got[letter] < 0)) &&
    ("D" in got || (FIELDS.d(new Date(day)) === d && M > 0));
  if (!lenient && !isExact) return NaN;
  const local = day + ((hour * 60 + m) * 60 + s) * 1000 + S;
  return "z" in got ? local - got.z : zones.momentOf(local, zone);
}

module.exports = { DAY, FIELDS, dayAt, read, tokensOf, written };
