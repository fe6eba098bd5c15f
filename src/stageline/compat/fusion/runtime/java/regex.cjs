// java.util.regex. V8 runs the patterns that it can; the rest, such as possessive ones, run on the Python side.
"use strict";

const { define, instance } = require("./classes.cjs");
const { host, raise } = require("./exceptions.cjs");
const { FLAGS, translate } = require("./regex_syntax.cjs");

/** @typedef {(string | undefined)[] & {index: number, groups?: Record<string, string | undefined>, indices?: any}} Match */
/** @typedef {"find" | "start" | "whole"} Mode */

const CACHE_SIZE = 500;

class Regex {
  /** @type {Record<string, RegExp>} */
  #variants = {};
  /** @type {RegExp | null} */
  #native = null;
  /** @type {{text: string, matches: Match[], next: number, from: number} | null} */
  #found = null;

  /**
   * @param {string} pattern
   * @param {number} flags
   */
  constructor(pattern, flags) {
    this.pattern = pattern, this.flags = flags;
    const translated = translate(pattern, flags);
    try {
      if (translated) this.#native = new RegExp(translated[0], translated[1] + "g");
    } catch {
      // It is Java's own syntax, or wrong. The other engine tells which.
    }
    if (!this.#native) this.#remote("", 0, "start");
  }

  /** @type {(text: string, from: number, mode: Mode) => Match[]} */
  #remote(text, from, mode) {
    const [names, matches] = host(
      "PatternSyntaxException",
      "regex_matches",
      this.pattern,
      this.flags,
      text,
      from,
      mode,
    );
    return matches.map((/** @type {[number, number][]} */ spans) => {
      const parts = spans.map(([start, end]) => start < 0 ? undefined : text.slice(start, end));
      const groups = Object.fromEntries(Object.entries(names).map(([name, number]) => [name, parts[number]]));
      return Object.assign(parts, { index: spans[0][0], groups, indices: spans });
    });
  }

  /**
   * @param {string} text
   * @param {number} from
   * @param {Mode} mode
   * @param {boolean} [withSpans]
   * @returns {Match | null}
   */
  match(text, from, mode, withSpans = false) {
    if (!this.#native) return mode === "find" ? this.#findRemotely(text, from) : this.#remote(text, 0, mode)[0] ?? null;
    const { source, flags } = this.#native;
    const regex = mode === "find" && !withSpans
      ? this.#native
      : this.#variants[withSpans ? mode + "d" : mode] ??= new RegExp(
        mode === "whole" ? `(?:${source})$` : source,
        flags.replace("g", mode === "find" ? "g" : "y") + (withSpans ? "d" : ""),
      );
    regex.lastIndex = from;
    return regex.exec(text);
  }

  /** @type {(text: string, from: number) => Match | null} All matches come in one call, and are handed out in turn. */
  #findRemotely(text, from) {
    if (this.#found?.text !== text || this.#found.from !== from) {
      this.#found = { text, matches: this.#remote(text, from, "find"), next: 0, from };
    }
    const found = this.#found;
    while (found.matches[found.next]?.index < from) found.next++;
    const match = found.matches[found.next++] ?? null;
    found.from = match ? after(match, text) : -1;
    return match;
  }

  /** @param {string} text */
  whole(text) {
    return this.match(text, 0, "whole");
  }

  /** @param {string} text */
  *all(text) {
    for (
      let match, from = 0;
      from <= text.length && (match = this.match(text, from, "find"));
      from = after(match, text)
    ) {
      yield match;
    }
  }

  /** @type {(text: string, replacement: string, all: boolean) => string} */
  replace(text, replacement, all) {
    if (this.#native && all && !/[$\\]/.test(replacement)) return text.replace(this.#native, replacement);
    let result = "", done = 0;
    for (const match of this.all(text)) {
      result += text.slice(done, match.index) + expand(replacement, match);
      done = end(match);
      if (!all) break;
    }
    return result + text.slice(done);
  }

  /** @type {(text: string, limit: number) => string[]} */
  split(text, limit) {
    const parts = [];
    let done = 0;
    for (const match of this.all(text)) {
      if (parts.length === limit - 1) break;
      if (end(match) > 0) parts.push(text.slice(done, match.index));
      done = end(match);
    }
    if (done === 0) return [text];
    parts.push(text.slice(done));
    while (limit === 0 && parts.at(-1) === "") parts.pop();
    return parts;
  }
}

/** @param {Match} match */
const end = (match) => match.index + (match[0] ?? "").length;

/** @type {(match: Match, text: string) => number} Where to look for the next match. */
const after = (match, text) => end(match) + (match[0] ? 0 : (text.codePointAt(match.index) ?? 0) > 0xffff ? 2 : 1);

/** @type {(match: Match, group: number | string) => string | null} */
function groupOf(match, group) {
  if (typeof group === "number") {
    return group >= 0 && group < match.length
      ? match[group] ?? null
      : raise("IndexOutOfBoundsException", `No group ${group}`);
  }
  return match.groups && group in match.groups
    ? match.groups[group] ?? null
    : raise("IllegalArgumentException", `No group with name <${group}>`);
}

/** @type {(replacement: string, match: Match) => string} */
const expand = (replacement, match) =>
  replacement.replace(/\\(.)|\$\{(\w+)\}|\$(\d+)|[$\\]/gs, (_, escaped, name, digits) => {
    if (escaped !== undefined) return escaped;
    if (name !== undefined) return groupOf(match, name) ?? "";
    if (digits === undefined) raise("IllegalArgumentException", "Illegal group reference");
    let used = 1;
    while (used < digits.length && +digits.slice(0, used + 1) < match.length) used++;
    return (groupOf(match, +digits.slice(0, used)) ?? "") + digits.slice(used);
  });

/** @type {Map<string, Regex>} */
const cache = new Map();

/** @param {string} pattern */
function compile(pattern, flags = 0) {
  const key = flags === 0 ? pattern : `\0${flags}:${pattern}`;
  let regex = cache.get(key);
  if (!regex) {
    if (cache.size === CACHE_SIZE) cache.clear();
    cache.set(key, regex = new Regex(pattern, flags));
  }
  return regex;
}

/** @type {(matcher: any, from: number, mode: Mode) => boolean} */
function attempt({ $ }, from, mode) {
  $.mode = mode;
  $.match = from > $.text.length ? null : $.regex.match($.text, from, mode);
  if ($.match) $.next = after($.match, $.text);
  return $.match !== null;
}

/** @type {(matcher: any) => Match} */
const current = ({ $ }) => $.match ?? raise("IllegalStateException", "No match found");

/** @type {(matcher: any, group: number) => [number, number]} */
function span(matcher, group) {
  const match = current(matcher), { regex, text, mode } = matcher.$;
  if (group === 0) return [match.index, end(match)];
  if (groupOf(match, group) === null) return [-1, -1];
  const { indices } = match.indices ? match : regex.match(text, match.index, mode, true);
  return indices[group] ?? indices.groups[group];
}

const Matcher = define("java.util.regex.Matcher", {
  methods: {
    find(from) {
      return attempt(this, from ?? this.$.next, "find");
    },
    matches() {
      return attempt(this, 0, "whole");
    },
    lookingAt() {
      return attempt(this, 0, "start");
    },
    group(group = 0) {
      return groupOf(current(this), group);
    },
    groupCount() {
      const { pattern, flags } = this.$.regex;
      return (this.$.match ?? compile(`${pattern}|`, flags).match("", 0, "start") ?? [""]).length - 1;
    },
    start(group = 0) {
      return span(this, group)[0];
    },
    end(group = 0) {
      return span(this, group)[1];
    },
    reset(text) {
      Object.assign(this.$, { text: `${text ?? this.$.text}`, match: null, next: 0, appended: 0 });
      return this;
    },
    replaceAll(replacement) {
      return this.$.regex.replace(this.$.text, `${replacement}`, true);
    },
    replaceFirst(replacement) {
      return this.$.regex.replace(this.$.text, `${replacement}`, false);
    },
    appendReplacement(builder, replacement) {
      const match = current(this);
      builder.append(this.$.text.slice(this.$.appended, match.index) + expand(`${replacement}`, match));
      this.$.appended = end(match);
      return this;
    },
    appendTail(builder) {
      return builder.append(this.$.text.slice(this.$.appended));
    },
  },
  statics: { quoteReplacement: (text) => `${text}`.replace(/[$\\]/g, "\\$&") },
});

const Pattern = define("java.util.regex.Pattern", {
  methods: {
    matcher(text) {
      if (text == null) raise("NullPointerException", "the text to match is null");
      return instance(Matcher, { regex: this.$, text: `${text}`, match: null, mode: "find", next: 0, appended: 0 });
    },
    split(text, limit = 0) {
      return this.$.split(`${text}`, limit);
    },
    flags() {
      return this.$.flags;
    },
    pattern() {
      return this.$.pattern;
    },
    toString() {
      return this.$.pattern;
    },
  },
  statics: {
    compile: (pattern, flags) => instance(Pattern, compile(`${pattern}`, flags)),
    matches: (pattern, text) => compile(`${pattern}`).whole(`${text}`) !== null,
    quote: (text) => `\\Q${`${text}`.split("\\E").join("\\E\\\\E\\Q")}\\E`,
  },
  constants: {
    UNIX_LINES: FLAGS.d,
    CASE_INSENSITIVE: FLAGS.i,
    COMMENTS: FLAGS.x,
    MULTILINE: FLAGS.m,
    LITERAL: FLAGS.literal,
    DOTALL: FLAGS.s,
    UNICODE_CASE: FLAGS.u,
    UNICODE_CHARACTER_CLASS: FLAGS.U,
  },
});

exports.compile = compile;
