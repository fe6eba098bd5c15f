// Frames over standard input and output: two 32-bit lengths, a JSON head, and a body of bytes.

const PREFIX = 8;
const MARKER_LENGTH = 16;
const encoder = new TextEncoder();
export const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

/**
 * A timeout can end a call between any two statements here. This says which way the pipe may then be out of step.
 * @type {"idle" | "writing" | "reading"}
 */
let phase = "idle";

/** Bytes that grow as text is added, and are reused from one batch to the next. */
export class Buffer {
  bytes = new Uint8Array(1 << 16);
  length = 0;

  /** @param {number} size */
  reserve(size) {
    if (size <= this.bytes.length) return;
    const grown = new Uint8Array(size + (size >> 2));
    grown.set(this.bytes.subarray(0, this.length));
    this.bytes = grown;
  }

  /** @param {string} text */
  append(text) {
    while (text) {
      this.reserve(this.length + text.length + 4);
      const { read, written } = encoder.encodeInto(text, this.bytes.subarray(this.length));
      this.length += written;
      text = text.slice(read);
    }
  }
}

/** @param {Uint8Array} bytes */
function fill(bytes) {
  for (let filled = 0; filled < bytes.length;) filled += read(filled ? bytes.subarray(filled) : bytes);
}

/** @param {Uint8Array} bytes */
function read(bytes) {
  return Deno.stdin.readSync(bytes) ?? Deno.exit(0);
}

/** @param {Uint8Array} bytes */
function write(bytes) {
  for (let sent = 0; sent < bytes.length;) sent += Deno.stdout.writeSync(sent ? bytes.subarray(sent) : bytes);
}

const prefix = new Uint32Array(2);
const prefixBytes = new Uint8Array(prefix.buffer);
const outgoing = new Buffer();

/**
 * The next frame. Its body is a view of `into`.
 * @param {Buffer} into
 * @returns {[string, Uint8Array]}
 */
export function receive(into) {
  fill(prefixBytes);
  const [head, body] = prefix;
  into.reserve(head + body);
  fill(into.bytes.subarray(0, head + body));
  return [decoder.decode(into.bytes.subarray(0, head)), into.bytes.subarray(head, head + body)];
}

/**
 * @param {string} head
 * @param {Buffer} [body]
 */
export function send(head, body) {
  outgoing.length = PREFIX;
  outgoing.append(head);
  prefix[0] = outgoing.length - PREFIX;
  prefix[1] = body?.length ?? 0;
  outgoing.bytes.set(prefixBytes);
  write(outgoing.bytes.subarray(0, outgoing.length));
  if (body) write(body.bytes.subarray(0, body.length));
}

const replies = new Buffer();

/**
 * Send a frame and wait for the answer, from inside a timed call.
 * @param {string} head
 */
export function ask(head) {
  phase = "writing";
  send(head);
  phase = "reading";
  const [reply] = receive(replies);
  phase = "idle";
  return reply;
}

/** After a timeout: pass over what is left of an answer, up to a marker of bytes that UTF-8 never holds. */
export function resynchronize() {
  if (phase === "writing") Deno.exit(1);
  if (phase === "idle") return;
  send('{"op":"resync"}');
  for (let run = 0; run < MARKER_LENGTH;) {
    for (const byte of replies.bytes.subarray(0, read(replies.bytes))) run = byte === 0xff ? run + 1 : 0;
  }
  phase = "idle";
}
