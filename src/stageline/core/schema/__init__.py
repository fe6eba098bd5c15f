"""Record schemas: Avro's, CDAP's dialect of it, and the short form."""

from stageline.core.schema.model import Schema, SchemaProperty, Type, parse_schema

__all__ = ["Schema", "SchemaProperty", "Type", "parse_schema"]
