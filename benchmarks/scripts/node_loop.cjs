// What one would write by hand: node node_loop.cjs INPUT SCRIPT...
const fs = require("node:fs");
const readline = require("node:readline");

const [input, ...scripts] = process.argv.slice(2);
const output = fs.createWriteStream("out.jsonl");
const rejects = fs.createWriteStream("rejects.jsonl");

const table = new Map();
if (fs.existsSync("table.csv")) {
  for (const row of fs.readFileSync("table.csv", "utf8").split("\n")) table.set(...row.split(","));
}
const lookup = { lookup: (key) => table.get(key) ?? null };
const context = { getLookup: () => lookup };

const { emit } = scripts.reduceRight((emitter, script) => {
  const transform = new Function(`${fs.readFileSync(script, "utf8")}; return transform;`)();
  return { emit: (record) => transform(record, emitter, context) };
}, { emit: (record) => output.write(JSON.stringify(record) + "\n") });

let names;
function parseRow(line) {
  const cells = line.split(",");
  if (!names) return void (names = cells);
  const record = {};
  names.forEach((name, column) => record[name] = cells[column]);
  record.subtotal = Number(record.subtotal), record.quantity = Number(record.quantity);
  return record;
}

async function main() {
  const parse = input.endsWith(".csv") ? parseRow : JSON.parse;
  for await (const line of readline.createInterface({ input: fs.createReadStream(input), crlfDelay: Infinity })) {
    try {
      const record = parse(line);
      if (record) emit(record);
    } catch (error) {
      rejects.write(JSON.stringify({ line, error: error.stack }) + "\n");
    }
  }
}

main();
