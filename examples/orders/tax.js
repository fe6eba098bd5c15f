function transform(order, emitter, context) {
  const reason = context.getLookup("blocked").lookup(order.customer);
  if (reason) {
    return emitter.emitError({ errorCode: 31, errorMsg: `blocked: ${reason}`, invalidRecord: order });
  }
  order.tax = Math.round(order.subtotal * context.getArguments().get("rate") * 100) / 100;
  order.total = order.subtotal + order.tax;
  emitter.emit(order);
}
