"""The Kafka formats of Logisland's two JSON serializers. Each reads what either writes, and plain JSON too."""

from stageline.compat.logisland.record import with_standard_fields
from stageline.connectors.kafka.values import Json, MessageFormat
from stageline.core import codec
from stageline.core.records import Record

_ENVELOPE = {"id": "record_id", "type": "record_type", "creationDate": "record_time"}


class Enveloped(MessageFormat):
    """JsonSerializer's shape: `id`, `type`, `creationDate`, and every field under `fields`."""

    def decode(self, value: bytes) -> Record:
        message = Json(self.options, self.context).decode(value)
        if isinstance(message.get("fields"), dict) and message.keys() <= {"fields", *_ENVELOPE}:
            envelope, record = message, message.pop("fields")
        else:
            envelope = record = message
        for outer, own in _ENVELOPE.items():
            # A flat message may have a field of its own that is named id or type.
            if envelope.get(outer) is not None and record.setdefault(own, envelope[outer]) == envelope[outer]:
                del envelope[outer]
        return with_standard_fields(record)

    def encode(self, record: Record) -> bytes:
        fields = with_standard_fields(dict(record))
        return codec.to_json(self._message({outer: fields[own] for outer, own in _ENVELOPE.items()}, fields)).encode()

    def _message(self, envelope: Record, fields: Record) -> Record:
        return envelope | {"fields": fields}


class Flat(Enveloped):
    """ExtendedJsonSerializer's shape: the fields, beside `id`, `type` and `creationDate`."""

    def _message(self, envelope: Record, fields: Record) -> Record:
        return envelope | fields
