// The checks that CDAP's Validator gives a script as `coreValidator`. Each is false for null, but isBlankOrNull.

/** @param {RegExp} pattern */
const matching = (pattern) => (/** @type {unknown} */ value) => value != null && pattern.test(String(value));

/** @param {bigint} bits */
const integerOf = (bits) => (/** @type {unknown} */ value) =>
  matching(/^[-+]?\d+$/)(value) && BigInt.asIntN(Number(bits), BigInt(String(value))) === BigInt(String(value));

const isNumber = matching(/^\s*[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?[fd]?\s*$/i);
const isAddress = matching(/^((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(\.(?!$)|$)){4}$/);

/** @param {unknown} value */
function isCreditCard(value) {
  const digits = Array.from(String(value), Number).reverse();
  const sum = digits.reduce((total, digit, at) => total + (at % 2 ? (digit * 2) % 10 + Number(digit > 4) : digit), 0);
  return matching(/^(4\d{12}(\d{3})?|5[1-5]\d{14}|3[47]\d{13}|6(011|4[4-9]\d|5\d\d)\d{12})$/)(value) && sum % 10 === 0;
}

/** @type {Record<string, (value: string, first: string & number, second: number) => boolean>} */
module.exports = {
  isBlankOrNull: (value) => value == null || String(value).trim() === "",
  isByte: integerOf(8n),
  isShort: integerOf(16n),
  isInt: integerOf(32n),
  isLong: integerOf(64n),
  isFloat: isNumber,
  isDouble: isNumber,
  isCreditCard,
  isEmail: matching(/^[^\s@"(),:;<>[\]\\]+@([a-z\d]([a-z\d-]*[a-z\d])?\.)+[a-z]{2,}$/i),
  isUrl: matching(/^(https?|ftp):\/\/([^\s@/]+@)?([a-z\d-]+\.)+[a-z\d]+(:\d{1,5})?([/?#]\S*)?$/i),
  isValidInet4Address: isAddress,
  isInRange: (value, least, most) => value != null && Number(value) >= least && Number(value) <= most,
  minValue: (value, least) => value != null && Number(value) >= least,
  maxValue: (value, most) => value != null && Number(value) <= most,
  minLength: (value, least) => value != null && String(value).length >= least,
  maxLength: (value, most) => value != null && String(value).length <= most,
  matchRegex: (value, pattern) => matching(new RegExp(`^(?:${pattern})$`))(value),
};
