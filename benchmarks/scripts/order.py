COUNTRIES = {"DE": "Germany", "FR": "France", "NO": "Norway", "US": "United States"}


def transform(record, emitter, context):
    record["email"] = record["email"].lower()
    record["country_name"] = COUNTRIES[record["country"]]
    record["tax"] = int(record["subtotal"] * 9.75) / 100
    record["large"] = record["subtotal"] * record["quantity"] > 1000
    emitter.emit(record)
