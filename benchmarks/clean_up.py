"""A five-stage clean-up of a CSV file, against Miller doing the same. DuckDB shows the limit."""

import csv
import importlib.util
import os
import random
import sys

import harness

STAGES = [
    {"type": "convert", "fields": {"price": "double", "quantity": "int"}},
    {"type": "map_fields", "rules": [{"op": "move", "source": "cust_email", "target": "email"}]},
    {"type": "regex_extract", "rules": [{"field": "email", "pattern": "@(.+)", "target": "domain"}]},
    {"type": "filter", "keep": "record.quantity > 1"},
    {"type": "set_fields", "fields": {"total": "{{ record.price * record.quantity }}"}},
]

# Miller infers numbers, so its conversion only has to name the types.
MILLER = [
    *("put", "$price = float($price); $quantity = int($quantity)"),
    *("then", "rename", "cust_email,email"),
    *("then", "put", r'if ($email =~ "@(.+)") {$domain = "\1"}'),
    *("then", "filter", "$quantity > 1"),
    *("then", "put", "$total = $price * $quantity"),
]

DUCKDB = """
import duckdb
duckdb.sql('''
  copy (
    select * replace (price::double as price, quantity::int as quantity) rename (cust_email as email),
           regexp_extract(cust_email, '@(.+)', 1) as domain, price::double * quantity::int as total
    from read_csv('in.csv', all_varchar = true) where quantity::int > 1
  ) to 'out.jsonl' (format json)
''')
"""


def write_orders(count: int) -> None:
    """Seeded rows of about 70 bytes."""
    rng = random.Random(1)
    cities = ["Leeds", "Lyon", "Porto", "Gdansk", "Turin", "Ghent"]
    with open("in.csv", "w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["id", "placed", "city", "price", "quantity", "cust_email"])
        writer.writerows(
            [
                f"order-{n}",
                f"2024-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}",
                rng.choice(cities),
                round(rng.uniform(1, 500), 2),
                rng.randint(1, 9),
                f"user{rng.randrange(10**5)}@shop{rng.randrange(50)}.example",
            ]
            for n in range(count)
        )
    os.sync()


def main() -> None:
    options = harness.arguments(__doc__, 1_000_000, ["clean-up"])
    with harness.scratch():
        write_orders(options.records)
        commands: dict[str, harness.Command] = {"stageline": harness.pipeline(STAGES, "in.csv")}
        if miller := harness.find_peer("mlr"):
            commands["miller"] = ["sh", "-c", '"$@" > out.jsonl', "sh", miller, "--icsv", "--ojsonl", *MILLER, "in.csv"]
        if importlib.util.find_spec("duckdb"):
            commands["duckdb"] = [sys.executable, "-c", DUCKDB]
        harness.report("clean-up", harness.race(commands, options.repeat))


if __name__ == "__main__":
    main()
