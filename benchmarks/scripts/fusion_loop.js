// deno-lint-ignore-file
// For Nashorn: fusion_loop.js INPUT SCRIPT. The document is a light stand-in for Fusion's, on the parsed record.
function Doc(record) { this.record = record; }
Doc.prototype = {
  getId: function () { return this.record.id; },
  hasField: function (name) { return this.record[name] != null; },
  getFirstFieldValue: function (name) { var v = this.record[name]; return Array.isArray(v) ? v[0] : v; },
  getFieldValues: function (name) { return Java.to([].concat(this.record[name]), "java.util.List"); },
  setField: function (name, value) { this.record[name] = value; },
  removeFields: function (name) { this.record[name] = undefined; },
  addField: function (name, value) {
    var old = this.record[name];
    this.record[name] = old === undefined ? value : [].concat(old, value);
  }
};
var script = load(arguments[1]), io = java.io, line;
var reader = new io.BufferedReader(new io.FileReader(arguments[0]));
var writer = new io.BufferedWriter(new io.FileWriter("out.jsonl"));
while ((line = reader.readLine()) != null) writer.write(JSON.stringify(script(new Doc(JSON.parse(line))).record) + "\n");
writer.close();
