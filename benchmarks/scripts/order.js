// deno-lint-ignore-file
// ES5, so that every engine runs the same text.
var COUNTRIES = { DE: "Germany", FR: "France", NO: "Norway", US: "United States" };

function transform(input, emitter, context) {
  input.email = input.email.toLowerCase();
  input.country_name = COUNTRIES[input.country];
  input.tax = Math.floor(input.subtotal * 9.75) / 100;
  input.large = input.subtotal * input.quantity > 1000;
  emitter.emit(input);
}
