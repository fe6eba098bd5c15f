function createContent(id, options) {
  const source = cts.doc(id).root.envelope.instance.toObject();
  const earlier = fn.head(cts.search(cts.jsonPropertyValueQuery("id", source.follows)));
  return { id: source.id, follows: earlier.root.envelope.instance.email };
}

module.exports = { createContent };
