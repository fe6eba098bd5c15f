// Time zones, by Java's names. The default is UTC, whatever the machine's is.
"use strict";

const { define, instance } = require("./classes.cjs");

const HOUR = 3_600_000;
/** @type {Record<string, number>} Abbreviations that a date's text may hold, with their offsets in hours. */
const ABBREVIATIONS = {
  EST: -5,
  EDT: -4,
  CST: -6,
  CDT: -5,
  MST: -7,
  MDT: -6,
  PST: -8,
  PDT: -7,
  CET: 1,
  CEST: 2,
  BST: 1,
  JST: 9,
};

/** @type {(text: string) => number | undefined} The offset that text such as `Z`, `GMT+2` or `-05:00` gives. */
function offsetIn(text) {
  const [found, sign, hours = 0, minutes = 0, seconds = 0] =
    /^(?:Z|(?:GMT|UTC)?(?:([-+])(\d\d?):?(\d\d)?(?::(\d\d))?)?)$/.exec(text) ?? [];
  return found ? (sign === "-" ? -1 : 1) * (+hours * HOUR + +minutes * 60_000 + +seconds * 1000) : undefined;
}

/** @type {(offset: number, between: string) => string} */
function offsetText(offset, between) {
  const [hours, minutes] = new Date(Math.abs(offset)).toISOString().slice(11, 16).split(":");
  return (offset < 0 ? "-" : "+") + hours + between + minutes;
}

/** @type {Map<string, Intl.DateTimeFormat>} */
const formats = new Map();

/** @type {(zone: string, style: "longOffset" | "short" | "long", millis: number, locale?: string) => string} */
function zoneName(zone, style, millis, locale = "en-US") {
  const key = `${zone} ${style} ${locale}`;
  if (!formats.has(key)) formats.set(key, new Intl.DateTimeFormat(locale, { timeZone: zone, timeZoneName: style }));
  return formats.get(key)?.formatToParts(millis).find((part) => part.type === "timeZoneName")?.value ?? "";
}

const TimeZone = define("java.util.TimeZone", {
  methods: {
    getID() {
      return this.$.id;
    },
    getOffset(millis) {
      return this.$.offset ?? offsetIn(zoneName(this.$.id, "longOffset", millis));
    },
    toString() {
      return this.$.id;
    },
  },
  statics: {
    getDefault: () => UTC,
    getTimeZone(id) {
      const offset = /^(UTC$|GMT)/.test(id) ? offsetIn(id) : undefined;
      if (offset !== undefined) {
        return instance(TimeZone, { id: offset ? "GMT" + offsetText(offset, ":") : id, offset });
      }
      try {
        zoneName(id, "longOffset", 0);
        return instance(TimeZone, { id });
      } catch {
        return TimeZone.getTimeZone("GMT");
      }
    },
  },
});
const UTC = TimeZone.getTimeZone("UTC");

/** @type {(zone: any, millis: number, isLong: boolean) => string} */
function displayName({ $ }, millis, isLong) {
  if ($.offset !== undefined) return isLong && $.id === "UTC" ? "Coordinated Universal Time" : $.id;
  const american = zoneName($.id, isLong ? "long" : "short", millis);
  return american.startsWith("GMT") ? zoneName($.id, "short", millis, "en-GB") : american;
}

/** @type {(local: number, zone: any) => number} The moment of a wall-clock time. Java takes the later of two. */
function momentOf(local, zone) {
  const [before, after] = [local - 24 * HOUR, local + 24 * HOUR].map((millis) => zone.getOffset(millis));
  return zone.getOffset(local - after) === after ? local - after : local - before;
}

/** @param {string} text */
const parsedOffset = (text) => offsetIn(text.toUpperCase()) ?? ABBREVIATIONS[text.toUpperCase()] * HOUR;

module.exports = { UTC, displayName, momentOf, offsetText, parsedOffset };
