function transform(order, emitter) {
  const address = order.address;
  order.city = address.city.trim();
  emitter.emit(order);
}
