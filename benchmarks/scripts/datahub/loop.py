"""The benchmark's flow, written by hand: the same reads, mapping and writes, on SQLite, in one process."""

import json
import sqlite3
import sys

db = sqlite3.connect(sys.argv[1])
db.execute("pragma journal_mode = wal")
db.execute("pragma synchronous = normal")
db.execute("create table final (uri text primary key, collection text, content text)")
db.execute("create index by_collection on final (collection)")
uris = [uri for (uri,) in db.execute("select uri from staging where collection = 'Order' order by uri")]
for count, uri in enumerate(uris, 1):
    (text,) = db.execute("select content from staging where uri = ?", (uri,)).fetchone()
    source = json.loads(text)["envelope"]["instance"]
    order = {
        "id": source["id"],
        "customer": source["first"] + " " + source["last"],
        "email": source["email"].lower(),
        "country": source["country"],
        "cents": source["cents"] * source["quantity"],
    }
    instance = {"Order": order, "info": {"title": "Order", "version": "0.0.1"}}
    envelope = {"envelope": {"headers": {}, "triples": [], "instance": instance, "attachments": source}}
    db.execute("insert or replace into final values (?, 'Order', ?)", (uri, json.dumps(envelope)))
    if count % 1000 == 0:
        db.commit()
db.commit()
db.close()
