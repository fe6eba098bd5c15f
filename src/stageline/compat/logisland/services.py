"""Logisland's controller services, and the processors that write to or read from one."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from stageline.compat.importing.draft import Part
from stageline.compat.importing.names import snake_case
from stageline.compat.importing.settings import Settings, Untranslatable
from stageline.compat.importing.values import Text, evaluated, flat, joined, js, js_member
from stageline.compat.logisland import mvel

_TUNING = ("batch.size", "bulk.size", "flush.interval", "*concurrent.requests", "*.timeout", "*retry*", "*.interval")


def class_name(component: dict[str, Any]) -> str:
    """A component's class, without its package, which changed between releases."""
    return str(component.get("component") or "").strip().rpartition(".")[2]


@dataclass
class Services:
    """A job's services by id, as one stream sees them."""

    declared: dict[str, dict[str, Any]]
    used: set[str]
    expand: Callable[[str], Text]

    def named_in(self, part: Part, key: str) -> tuple[str, Settings]:
        """The class and settings of the service that a property names. Its unread settings count as the part's."""
        id_ = part.text(key)
        if id_ not in self.declared:
            raise Untranslatable(f'the service "{id_}" is not declared in the job')
        self.used.add(id_)
        part.values[id_] = self.declared[id_].get("configuration")
        settings = part.inner(id_)
        settings.expand = self.expand
        return class_name(self.declared[id_]), settings


def _bulk_put(part: Part, services: Services) -> None:
    name, service = services.named_in(part, "datastore.client.service")
    if name.startswith("Elasticsearch"):
        default = part.text("default.collection")
        index = _index(
            part, default, "timebased.collection", "collection.field", part.text("date.format", "yyyy.MM.dd")
        )
        part.ignore("default.type", "type.field")
        _opensearch(part, service, index)
    elif name.startswith("Solr") and "Chronix" not in name:
        _solr(part, service)
    else:
        raise Untranslatable(f"Stageline has no connector in place of {name}", "service")


def _bulk_add(part: Part, services: Services) -> None:
    _, service = services.named_in(part, "elasticsearch.client.service")
    index = _index(part, part.text("default.index"), "timebased.index", "es.index.field", "yyyy.MM.dd")
    part.ignore("default.type", "es.type.field")
    _opensearch(part, service, index)


def _index(part: Part, default: str, timed: str, field: str, date_format: str) -> Text:
    days = part.choice(timed, {"no": None, "today": 0, "yesterday": 1}, "no")
    source = mvel.source_of(default)
    code = js(default) if source is None else f"({mvel.to_javascript(source)})"
    if days is not None:
        moment = "Date.now() - 86400000" if days else ""
        if date_format == "yyyy.MM.dd":
            code += f' + "." + new Date({moment}).toISOString().slice(0, 10).replaceAll("-", ".")'
        else:
            code += f' + "." + {mvel.formatted_date(date_format, moment or "Date.now()")}'
    if field in part:
        return evaluated(f"{js_member(part.text(field))} ?? {code}")
    return default if code == js(default) else evaluated(code)


def _opensearch(part: Part, service: Settings, index: Text) -> None:
    hosts = service.live("hosts")
    if isinstance(hosts, str):
        first, *others = (host.strip() for host in hosts.split(","))
        hosts = re.sub(r":9300$", ":9200", first)
        if others or hosts != first:
            part.note(f"It writes over HTTP, to {hosts.rpartition('@')[2]} alone.")
    url = joined("https://" if service.flag("enable.ssl") else "http://", hosts)
    service.ignore(*_TUNING, "cluster.name", "backoff.policy", "throttling.delay", "charset", "geolocation.*")
    login = {"username": service.live("username", "") or None, "password": part.secret("password", service)}
    part.sink("opensearch", url=part.without_passwords(url), index=index, id_field="record_id", **login)


def _solr(part: Part, service: Settings) -> None:
    if service.flag("solr.cloud"):
        raise Untranslatable("it finds Solr through ZooKeeper; give a solr sink the collection's URL", "service")
    collection = part.text("default.collection", "") or service.live("solr.collection")
    if "default.collection" not in part:
        part.note("The required default.collection is missing, so it writes to the service's solr.collection.")
    part.expect("timebased.collection", "no")
    part.ignore("default.type", "type.field", "date.format")
    service.ignore(*_TUNING, "solr.collection")
    url = joined(service.live("solr.connection.string"), "/", collection)
    part.sink("solr", url=part.without_passwords(url), id_field="record_id")


def _enrich(part: Part, services: Services) -> None:
    name, service = services.named_in(part, "datastore.client.service")
    if name != "CSVKeyValueCacheService":
        raise Untranslatable(f"Stageline has no lookup in place of {name}", "service")
    delimiters = {"default": ",", "excel": ",", "rfc4180": ",", "excel_fr": ";", "tdf": "tab", "mysql": "tab"}
    resource, has_header = snake_case(part.text("datastore.client.service")), service.flag("first.line.header")
    path = service.text(service.first("csv.file.path", "csv.file.uri")).removeprefix("file://")
    part.note(f"Give the lookup's file with --param {resource}_path=PATH. The job had {path}.")
    part.resource(
        resource,
        "lookup",
        path=part.draft.param(f"{resource}_path"),
        format="csv",
        delimiter=service.choice("csv.format", delimiters, "default"),
        encoding=service.text("encoding.charset", "") or None,
        header=None if has_header else False,
        columns=None if has_header else service.names("csv.header", required=True),
        key=service.text("row.key"),
    )
    service.ignore("cache.size", "csv.header")
    key, wanted = part.text("record.key"), part.names("includes.field")
    if mvel.source_of(key) is not None or any("*" in field for field in wanted if field != "*"):
        raise Untranslatable("its key is an expression, or its fields are patterns")
    part.expect("excludes.field", "N/A")
    part.ignore("collection.name", "type.name")
    if wanted in ([], ["*"]):
        part.stage("enrich", lookup=resource, field=flat(key), on_miss="keep")
        return
    part.stage("enrich", lookup=resource, field=flat(key), target="_found", on_miss="keep")
    rules = [{"op": "move", "source": ["_found", name], "target": flat(name)} for name in wanted]
    part.stage("map_fields", rules=[*rules, {"op": "delete", "source": "_found"}])


SERVICE_PROCESSORS: dict[str, Callable[[Part, Services], None]] = {
    "BulkAddElasticsearch": _bulk_add,
    "BulkPut": _bulk_put,
    "EnrichRecords": _enrich,
}
