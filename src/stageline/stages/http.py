"""The `http` stage."""

import hashlib
import re
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any, Literal, Self
from urllib.parse import quote, urlencode

from pydantic import Field, model_validator

from stageline.core import codec
from stageline.core.batch import Batch
from stageline.core.checking import Checker
from stageline.core.columns import quoted
from stageline.core.context import Context
from stageline.core.declarations import Meanings, Name, Value
from stageline.core.errors import RecordError
from stageline.core.identity import canonical
from stageline.core.per_record import Computed, PerRecordStage, Template, split_template
from stageline.core.records import FieldPath
from stageline.core.results import Results
from stageline.core.stage import StageConfig
from stageline.resources import cache, http

_PRINTABLE = bytes(range(32, 127))


def _escaped_for_url(value: Any) -> str:
    if value is None:
        raise RecordError("it has no value to put in the URL")
    return quote(codec.to_text(value), safe="")


def _hollow_segments(url: str) -> int:
    """How many parts of a URL's path name nothing, or the folder above."""
    return sum(part in ("", ".", "..") for part in re.split(r"[?#]", url)[0].split("/"))


class Http(PerRecordStage):
    """Call a web service for each record, several at once, and keep its answer.

    What an expression puts within a URL or a header is percent-encoded, so a record cannot change the request's shape.
    A URL that is one whole expression is used as it is. The resource's `allow_hosts` always holds.
    """

    tags = ("http", "rest", "lookup")
    example = """
        resources:
          api: {type: http, base_url: "https://api.example.com"}
        stage:
          resource: api
          url: /cities/{{ record.city }}
          target: weather
        replies:
          https://api.example.com/cities/San%20Jos%C3%A9: {celsius: 24}
        input: [{city: San José}]
        output: [{city: San José, weather: {celsius: 24}}]
    """
    mutates = "on_success"
    spelling = {"url": _escaped_for_url}  # noqa: RUF012

    class Config(StageConfig):
        resource: str = Field(description="The name of an `http` resource.")
        url: Computed[str] = Field("", description="A whole URL, or what follows the resource's `base_url`.")
        method: Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"] = Field(
            "GET", description="A preview passes the stage by unless it is GET or HEAD."
        )
        params: Computed[dict[str, Value]] = Field({}, description="The query. A list repeats its name.")
        headers: Computed[dict[str, Value]] = Field({}, description="More headers. Secrets belong in the resource.")
        json_: Computed[Value] = Field(None, alias="json", description="A body to send as JSON.")
        form: Computed[dict[str, Value] | None] = Field(None, description="A body to send as a form.")
        body: Computed[Value] = Field(None, description="A body to send as it is: fixed text, or one expression.")
        target: Name = Field("response", description="The field for the answer.")
        output: Annotated[
            Literal["body", "reply", "nothing"],
            Meanings(
                body="Its body, parsed if it is JSON.",
                reply="An object of `status`, `headers` and `body`.",
                nothing="The record goes on unchanged.",
            ),
        ] = Field("body", description="What is kept of the answer.")
        accept: list[int] = Field([], description="Statuses besides 2xx that do not fail the record, such as 404.")
        cache: str | None = Field(None, description="The name of a `cache` resource, for answers to repeated requests.")

        @model_validator(mode="after")
        def _has_one_body(self) -> Self:
            if [self.json_, self.form, self.body].count(None) < 2:
                raise ValueError('give only one of "json", "form" and "body"')
            return self

    config: Config

    def check(self, checker: Checker) -> None:
        super().check(checker)
        config = self.config
        self.side_effects = config.method not in http.READ_ONLY
        checker.resource(config.resource, ("resource",), http.Http)
        if config.cache:
            checker.resource(config.cache, ("cache",), cache.Cache)
        text = config.body.value if isinstance(config.body, Template) else None
        if isinstance(text, str) and split_template(text)[::2] != ["", ""]:
            checker.report('values would be joined into this body unescaped; use "json" or "form"', ("body",))

    def open(self, context: Context) -> None:
        self._client: http.Http = context.resource(self.config.resource)
        self._threads = ThreadPoolExecutor(self._client.config.concurrency)
        url: Any = self.config.url
        fixed = split_template(url.value)[::2] if isinstance(url, Template) else []
        self._hollow = _hollow_segments("x".join(fixed)) if any(fixed) else None

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)

    def process_batch(self, batch: Batch, results: Results) -> None:
        remembered: cache.Cache | None = self.context.resource(self.config.cache) if self.config.cache else None
        answers: dict[str, Any] = {}
        waiting = []
        for index, record, config in self.configs(batch, results):
            if self._hollow is not None and _hollow_segments(config.url) > self._hollow:
                results.fail(index, f'a value is empty, "." or "..", so {quoted(config.url)} names something else')
                continue
            request = config.method, config.url, _options(config)
            key = hashlib.sha256(canonical([config.resource, *request])).hexdigest() if remembered else str(index)
            if key not in answers:
                answers[key] = (remembered and remembered.get(key)) or self._threads.submit(self._send, *request)
            waiting.append((index, record, key))
        for index, record, key in waiting:
            try:
                if not isinstance(reply := answers[key], dict):
                    reply = answers[key] = reply.result()
                    if remembered:
                        remembered.set(key, reply)
                if self.config.output != "nothing":
                    FieldPath(self.config.target).set(record, reply if self.config.output == "reply" else reply["body"])
            except RecordError as error:
                results.fail(index, error)

    def _send(self, method: str, url: str, options: dict[str, Any]) -> http.Reply:
        reply = self.context.retry(lambda: self._client.request(method, url, options))
        status, body = reply["status"], reply["body"]
        if not 200 <= status < 300 and status not in self.config.accept:
            raise RecordError(f"{method} {url.partition('?')[0]} answered {status}: {quoted(body)}", status)
        if body and "json" not in reply and reply["headers"].get("content-type", "").partition(";")[0].endswith("json"):
            raise RecordError(f"{method} {url.partition('?')[0]} answered with JSON that is not valid: {quoted(body)}")
        return {"status": status, "headers": reply["headers"], "body": reply.get("json", body)}


def _options(config: Any) -> dict[str, Any]:
    headers = {
        name: quote(codec.to_text(value), safe=_PRINTABLE)
        for name, value in config.headers.items()
        if value is not None
    }
    body = config.body
    if config.form is not None:
        headers = {"content-type": "application/x-www-form-urlencoded"} | headers
        body = urlencode(http.pairs_of(config.form))
    return {"params": config.params, "headers": headers, "json": config.json_, "body": body}
