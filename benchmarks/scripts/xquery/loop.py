"""The same reads, mapping and writes as the flow beside it, by hand: `python loop.py DATABASE`."""

import sqlite3
import sys
from datetime import date
from xml.sax.saxutils import escape

from lxml import etree

ES = "http://marklogic.com/entity-services"


def harmonize(uri: str, content: bytes) -> bytes:
    source = etree.fromstring(content).find("{*}instance/order")
    customer, lines = source.find("customer"), source.findall("line")
    skus = "".join(f'<skus datatype="array">{escape(line.findtext("sku"))}</skus>' for line in lines)
    cents = sum(int(line.findtext("cents")) * int(line.findtext("quantity")) for line in lines)
    return (
        f'<envelope xmlns="{ES}"><headers><source xmlns="">{escape(uri)}</source></headers><triples></triples>'
        '<instance><info><title>Order</title><version>1.0.0</version></info><Order xmlns="">'
        f"<id>{int(source.findtext('id'))}</id>"
        f"<customer>{escape(customer.findtext('first'))} {escape(customer.findtext('last'))}</customer>"
        f"<email>{escape(customer.findtext('email').lower())}</email><city>{escape(customer.findtext('city'))}</city>"
        f"<placed>{date.fromisoformat(source.findtext('placed'))}</placed>"
        f"<status>{'shipped' if source.findtext('status') == 'S' else 'open'}</status><cents>{cents}</cents>{skus}"
        f"<note>{escape(source.findtext('note'))}</note></Order></instance><attachments></attachments></envelope>"
    ).encode()


def main(path: str) -> None:
    database = sqlite3.connect(path)
    database.execute("pragma journal_mode = wal")
    rows = database.execute("select uri, content from staging")
    while batch := rows.fetchmany(5000):
        with database:
            database.executemany(
                "replace into final values (?, ?)", [(uri, harmonize(uri, text)) for uri, text in batch]
            )


if __name__ == "__main__":
    main(sys.argv[1])
