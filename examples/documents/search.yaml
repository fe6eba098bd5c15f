kind: query
description: Search the library. A query may start with a type of file and a colon.
stages:
  - id: file_type
    type: javascript_query
    script: |
      var typed = /^(\w+): (.*)/.exec(request.getFirstParam('q') || '');
      if (typed) {
        request.addParam('fq', 'file_extension_s:' + typed[1]);
        request.putSingleParam('q', typed[2]);
      }
  - type: search_fields
    query_fields: [{field: title, boost: 3}, body]
    return_fields: [id, title, score]
  - type: facet
    fields:
      - {field: department_s, min_count: 1}
      - {field: file_extension_s, min_count: 1}
  - type: set_params
    params:
      - {key: hl, value: true, policy: default}
      - {key: hl.fl, value: body, policy: default}
  - type: search
    index: library.index
