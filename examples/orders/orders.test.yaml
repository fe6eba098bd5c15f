lookups:
  blocked: {Shell Co: unpaid invoices}
tests:
  - name: adds tax
    input: [{customer: Ann Lee, subtotal: 100}]
    expect: [{tax: 9.75, total: 109.75}]
    match: partial
  - name: refuses a blocked customer
    input: [{customer: Shell Co, subtotal: 1}]
    expect_errors: [{stage: tax, code: 31, message: unpaid}]
