params:
  rate: 0.0975
resources:
  blocked: {type: lookup, path: blocked.csv, key: customer, value: reason}
source:
  type: file
  path: orders.csv
  schema: {subtotal: double}
stages:
  - id: tax
    type: javascript
    file: tax.js
sinks:
  - type: file
    path: "-"
errors:
  tolerate: 1
