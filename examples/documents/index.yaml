description: Index a folder of documents. A second run sends only what has changed.
source:
  type: crawl
  path: library
  incremental: true
stages:
  - type: parse_document
  - id: shape
    type: javascript_index
    script: |
      function (doc) {
        doc.setField('department_s', doc.getFirstFieldValue('folder_s').split('/')[0]);
        if (!doc.hasField('title')) doc.setField('title', doc.getFirstFieldValue('file_name_s'));
        return doc;
      }
sinks:
  - type: index
    path: library.index
