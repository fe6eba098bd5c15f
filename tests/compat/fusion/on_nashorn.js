// deno-lint-ignore-file
// Prints what each case gives on real Nashorn: jjs on_nashorn.js -- nashorn_cases.txt
for each (var line in java.nio.file.Files.readAllLines(java.nio.file.Paths.get(arguments[0]))) {
  if (line && !/^(#|=>)/.test(line)) print("=> " + JSON.stringify(String(new Function(line + "\n")())));
}
