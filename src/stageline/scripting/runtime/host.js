// The Deno child's main loop: one request at a time from the Python side, each answered by a "done" frame.

import { setImmediate } from "node:timers";
import { Buffer, decoder, receive, send } from "./pipe.js";
import { compile, Realm } from "./realm.js";

/** @type {Realm[]} */
const realms = [];
const input = new Buffer();
const output = new Buffer();

for (;;) {
  const [head, body] = receive(input);
  const request = JSON.parse(head);
  output.length = 0;
  if (request.op === "compile") {
    const result = compile(request.code, "check", request.typescript, request.module);
    send(JSON.stringify({ op: "done", error: typeof result === "string" ? result : null }));
    continue;
  }
  if (request.op === "reset") {
    realms.length = 0;
    send('{"op":"done"}');
    // A context is freed only once the event loop has turned.
    await new Promise((resolve) => setImmediate(resolve));
    continue;
  }
  const realm = realms[request.realm] ??= new Realm(request);
  if (request.op === "open") {
    realm.guest.open(request.settings);
    await realm.work();
  } else if (request.op === "table") {
    realm.guest.loadTable(request.name, decoder.decode(body), request.first);
  } else {
    await realm.run(request, body, output);
  }
  send(realm.guest.takeReport(), output);
}
