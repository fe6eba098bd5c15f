function createContent(id, options) {
  const source = cts.doc(id).root.envelope.instance.toObject();
  return {
    $type: "Order",
    $version: "0.0.1",
    $attachments: source,
    id: source.id,
    customer: source.first + " " + source.last,
    email: source.email.toLowerCase(),
    country: source.country,
    cents: source.cents * source.quantity,
  };
}

module.exports = { createContent };
