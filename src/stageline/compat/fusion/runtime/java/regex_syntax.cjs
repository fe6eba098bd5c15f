// Says a Java regular expression in JavaScript's syntax, where that can be done with the same meaning.
"use strict";

const FLAGS = { d: 1, i: 2, x: 4, m: 8, literal: 16, s: 32, u: 64, U: 256 };
const ENDS = "\\n\\r\\x85\\u2028\\u2029";
const WORD = "[\\p{L}\\p{Nd}_]";
const NOT_INSIDE_CRLF = "(?!(?<=\\r)\\n)";
const LAST_END = `(?=(?:\\r\\n|[${ENDS}])?$)${NOT_INSIDE_CRLF}`;

/** @type {Record<string, string>} */
const SETS = {
  s: " \\t-\\r",
  d: "0-9",
  w: "a-zA-Z0-9_",
  Alpha: "a-zA-Z",
  Alnum: "a-zA-Z0-9",
  Digit: "0-9",
  Space: " \\t-\\r",
  Punct: "!-\\/:-@\\[-`\\{-~",
  ASCII: "\\x00-\\x7f",
  Cntrl: "\\x00-\\x1f\\x7f",
  Print: " -~",
};

/** @type {Record<string, string>} */
const PLACES = {
  A: "^",
  z: "$",
  Z: LAST_END,
  b: `(?:(?<=${WORD})(?!${WORD})|(?<!${WORD})(?=${WORD}))`,
  B: `(?:(?<=${WORD})(?=${WORD})|(?<!${WORD})(?!${WORD}))`,
};

const TOKEN = /\\Q(?<quoted>.*?)(?:\\E|$)|\\[pP]\{\w+\}|\\u[\da-fA-F]{4}|\\x[\da-fA-F]{2}|\\.|\[\^?\]?|&&|./gsu;

/** @param {string} text */
const literal = (text) => text.replace(/[^a-zA-Z0-9]/gu, (letter) => `\\u{${letter.codePointAt(0)?.toString(16)}}`);

/**
 * @param {string} token
 * @param {boolean} inSet
 * @returns {string | null}
 */
function escape(token, inSet) {
  const letter = token[1], name = token.length > 2 && /p/i.test(letter) ? token.slice(3, -1) : letter.toLowerCase();
  if (!/[a-zA-Z0-9]/.test(letter)) return literal(token.slice(1));
  if (/[tnrf]/.test(letter) || (/[ux]/.test(letter) && token.length > 2)) return token;
  if (Object.hasOwn(SETS, name)) return `[${letter < "a" ? "^" : ""}${SETS[name]}]`;
  if (/^[LMNPSZC][a-z]?$/.test(name)) return token;
  return inSet ? null : PLACES[letter] ?? null;
}

/**
 * The source and flags of a `RegExp`, or null for a pattern that needs the engine on the Python side.
 * @param {string} pattern
 * @param {number} flags As `Pattern.compile` takes them.
 * @returns {[string, string] | null}
 */
exports.translate = (pattern, flags) => {
  const leading = flags & FLAGS.literal ? null : /^\(\?([imsu]+)\)/.exec(pattern);
  for (const letter of leading?.[1] ?? "") flags |= FLAGS[/** @type {"i"} */ (letter)];
  pattern = pattern.slice(leading?.[0].length);
  // Without `u`, Java ignores the case of ASCII letters only.
  const foldsTooMuch = flags & FLAGS.i && !(flags & FLAGS.u) && /[^ -~]|\\[pPux]/.test(pattern);
  if (flags & (FLAGS.d | FLAGS.x | FLAGS.U) || foldsTooMuch || /\(\?[^:=!<]/.test(pattern)) return null;
  const own = flags & FLAGS.i ? "iv" : "v";
  if (flags & FLAGS.literal) return [literal(pattern), own];
  /** @type {Record<string, string>} */
  const outside = {
    ".": flags & FLAGS.s ? "[\\s\\S]" : `[^${ENDS}]`,
    "^": flags & FLAGS.m ? `(?<![^${ENDS}])(?!$)${NOT_INSIDE_CRLF}` : "^",
    "$": flags & FLAGS.m ? `(?![^${ENDS}])${NOT_INSIDE_CRLF}` : LAST_END,
    "]": "\\]",
  };
  const tokens = [...pattern.matchAll(TOKEN)];
  let source = "", inSet = false;
  for (const [at, { 0: token, groups }] of tokens.entries()) {
    /** @type {string | null} */
    let part;
    if (groups?.quoted !== undefined) part = literal(groups.quoted);
    else if (token[0] === "\\" && token.length > 1) part = escape(token, inSet);
    else if (token[0] === "[") part = inSet ? null : token.replace("]", "\\]"), inSet = true;
    else if (!inSet) part = outside[token] ?? token;
    else if (token === "]") part = token, inSet = false;
    else if (token === "-" && tokens[at - 1][0][0] !== "[" && tokens[at + 1]?.[0] !== "]") part = token;
    else part = token === "&&" ? null : literal(token);
    if (part === null) return null;
    source += part;
  }
  return [source, own];
};

exports.FLAGS = FLAGS;
