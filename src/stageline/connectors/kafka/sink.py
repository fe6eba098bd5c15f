"""The `kafka` sink."""

from functools import partial
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from stageline.connectors.kafka.client import Client, KafkaOptions, Topic, client_settings, is_topic, library
from stageline.connectors.kafka.values import MessageFormat, as_bytes
from stageline.connectors.templates import check_templates, filler
from stageline.core import registry
from stageline.core.batch import Batch
from stageline.core.checking import Checker
from stageline.core.context import Context
from stageline.core.errors import FatalError, TransientError
from stageline.core.per_record import Computed
from stageline.core.records import FieldPath, Record
from stageline.core.results import Results
from stageline.core.sink import Rejection, Sink

Message = tuple[int, str, bytes | None, bytes | None, Any]
"""A record's row, and its topic, value, key and headers."""

_DEFAULTS = {
    "enable.idempotence": True,
    "partitioner": "murmur2_random",  # As Java's clients do it, so that a key has one partition whoever writes it.
    "message.timeout.ms": 30_000,
}
_OF_THE_MESSAGE = ("MSG_SIZE_TOO_LARGE", "INVALID_RECORD", "INVALID_MSG", "INVALID_TIMESTAMP", "RECORD_LIST_TOO_LARGE")
_OF_THE_TOPIC = ("UNKNOWN_TOPIC_OR_PART", "_UNKNOWN_TOPIC", "TOPIC_EXCEPTION", "TOPIC_AUTHORIZATION_FAILED")


class KafkaSink(Sink):
    """Send each record to a topic, at least once. A delete becomes a tombstone for its key."""

    type_name = "kafka"
    tags = ("stream", "queue", "avro")
    example = """
        sink:
          brokers: [kafka.example.com:9092]
          topic: priced-orders
          key: "{{ record.id }}"
    """

    class Config(KafkaOptions):
        topic: Computed[Topic] = Field(description="The topic.")
        key: Computed[str] | None = Field(None, description="The key, such as {{ record.id }} or {{ meta.key }}.")
        key_field: str | None = Field(None, description="The field that holds the key, in place of `key`.")
        headers: Computed[dict[str, str]] = Field({}, description="The headers. {{ meta.headers }} passes them on.")

        @field_validator("settings")
        @classmethod
        def _waits_for_brokers(cls, settings: dict[str, Any]) -> dict[str, Any]:
            if "0" in (str(settings.get(name)) for name in ("acks", "request.required.acks")):
                raise ValueError("with acks 0 a lost message would go unnoticed")
            return settings

        @model_validator(mode="after")
        def _can_write(self) -> Self:
            if self.format == "avro" and not self.record_schema:
                raise ValueError('writing avro needs "schema"')
            if self.key is not None and self.key_field:
                raise ValueError('give either "key" or "key_field"')
            return self

    config: Config

    def check(self, checker: Checker) -> None:
        library()
        registry.find("message_format", self.config.format)(self.config, checker.environment.context(checker.name))
        for name in ("topic", "key", "headers"):
            check_templates(getattr(self.config, name), checker, (name,))

    def open(self, context: Context) -> None:
        config = self.config
        self._format: MessageFormat = registry.find("message_format", config.format)(config, context)
        self._fillers = [filler(value, context) for value in (config.topic, config.key, config.headers)]
        self.operations = frozenset({"upsert", "delete"} if config.key or config.key_field else {"upsert"})
        self._client: Client | None = None
        self._payload: list[Message] | None = None

    def identity(self, record: Record) -> Record | None:
        key = FieldPath(self.config.key_field).get(record, None) if self.config.key_field else None
        return super().identity(record) if key is None else {self.config.key_field or "": key}

    def encode(self, batch: Batch, results: Results) -> list[Message]:
        topics, keys, headers = (each.fill(batch, results) for each in self._fillers)
        if self.config.key_field:
            field = FieldPath(self.config.key_field)
            keys = [field.get(record, None) for record in batch.records]
        if not isinstance(self.config.topic, str):
            for row, topic in enumerate(topics):
                if row not in results.failures and not (type(topic) is str and is_topic(topic)):
                    results.fail(row, f"{topic!r} is not a topic's name")
        for row in batch.operations():
            if keys[row] is None:
                results.fail(row, "a delete needs a key")
        for row, found in enumerate(headers if self.config.headers else ()):
            if not isinstance(found, dict | None):
                results.fail(row, "the headers must be an object")
        values = self._format.encode_all(batch, topics, results)
        return [
            (row, topic, value, None if key is None else as_bytes(key), _header_list(own) if own else None)
            for row, (topic, value, key, own) in enumerate(zip(topics, values, keys, headers, strict=True))
            if row not in results.failures
        ]

    def begin(self, *, append: bool) -> None:
        if self._client is None:
            weakened = str(self.config.settings.get("acks", "all")) not in ("all", "-1")
            defaults = _DEFAULTS | ({"enable.idempotence": False, "max.in.flight": 1} if weakened else {})
            self._client = Client("Producer", client_settings(self.config, defaults), self.context)
        try:
            self._client.metadata(self.config.topic if isinstance(self.config.topic, str) else None)
        finally:
            self._client.handle.poll(0)
            self._client.raise_lasting()

    def write(self, payload: list[Message]) -> list[Rejection]:
        # After a passing fault, what the brokers have taken is not sent again.
        if payload is not self._payload:
            self._payload, self._unsent, self._rejections = payload, payload, list[Rejection]()
        errors = self._send(self._unsent)
        again = []
        for at, error in sorted(errors.items()):
            message = self._unsent[at]
            is_fixed = isinstance(self.config.topic, str)
            if error.name() in _OF_THE_MESSAGE or (error.name() in _OF_THE_TOPIC and not is_fixed):
                self._rejections.append(Rejection(message[0], f"Kafka refused it: {error.str()}", error.code()))
            elif error.name() in _OF_THE_TOPIC or error.fatal() or "AUTHORIZATION" in error.name():
                raise FatalError(f'Kafka refuses the topic "{message[1]}": {error.str()}')
            else:
                again.append(message)
                why = error.str()
        if again:
            self._unsent = again
            raise TransientError(f"Kafka did not take {len(again):,} messages: {why}")
        self._payload = None
        return sorted(self._rejections)

    def _send(self, messages: list[Message]) -> dict[int, Any]:
        """Send messages, wait for the brokers, and give the error of each that failed."""
        client = self._client
        assert client is not None
        errors: dict[int, Any] = {}

        def delivered(at: int, error: Any, message: Any) -> None:
            if error is not None:
                errors[at] = error

        produce = client.handle.produce
        for at, (_, topic, value, key, headers) in enumerate(messages):
            while True:
                try:
                    produce(topic, value, key, on_delivery=partial(delivered, at), headers=headers)
                except BufferError:
                    client.handle.poll(0.1)
                    continue
                except client.kafka.KafkaException as error:
                    errors[at] = error.args[0]
                break
        while client.handle.flush(0.5):
            client.raise_lasting()
        client.raise_lasting()
        return errors

    def output(self) -> str | None:
        return f"kafka://{self.config.brokers[0]}/{self.config.topic}" if isinstance(self.config.topic, str) else None

    def close(self) -> None:
        client, self._client = self._client, None
        if client:
            client.handle.purge()
            client.handle.flush(0)


def _header_list(headers: dict[str, Any]) -> list[tuple[str, bytes | None]]:
    return [
        (name, None if item is None else as_bytes(item))
        for name, value in headers.items()
        for item in (value if type(value) is list else [value])
    ]
