# The second case searches the index, so run index.yaml first.
tests:
  - name: a type of file becomes a filter
    stage: file_type
    input: [{q: "pdf: oak"}]
    expect: [{request: {params: {q: [oak], fq: ["file_extension_s:pdf"]}}}]
    match: partial
  - name: finds the PDF
    input: [{q: "pdf: oak", fl: title}]
    expect: [{response: {response: {numFound: 1, docs: [{title: Drying timber}]}}}]
    match: partial
