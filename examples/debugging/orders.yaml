source: {type: file, path: orders.jsonl}
stages:
  - {id: city, type: javascript, file: city.js}
sinks:
  - {type: file, path: out.jsonl}
