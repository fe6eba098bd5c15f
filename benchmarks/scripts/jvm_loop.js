// deno-lint-ignore-file
// For Nashorn and Rhino: jvm_loop.js INPUT SCRIPT
load(arguments[1]);
var io = java.io, line;
var reader = new io.BufferedReader(new io.FileReader(arguments[0]));
var writer = new io.BufferedWriter(new io.FileWriter("out.jsonl"));
var emitter = { emit: function (record) { writer.write(JSON.stringify(record) + "\n"); } };
while ((line = reader.readLine()) != null) transform(JSON.parse(line), emitter, null);
writer.close();
