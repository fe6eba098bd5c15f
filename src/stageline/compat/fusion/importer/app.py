"""What a stage's translation may need from the rest of its export."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from stageline.compat.importing.draft import Draft, Part
from stageline.compat.importing.settings import Untranslatable


@dataclass
class Scope:
    """A pipeline's surroundings."""

    collection: str | None
    """The collection that it is used with, if the export says."""
    pipeline: Callable[[str], Draft]
    """Another pipeline of the same kind, by its id. Raises `Untranslatable`."""
    blob: Callable[[str], str | None]
    """The text of a blob in a zipped export."""


Translator = Callable[[Part, Scope], None]


def script_of(part: Part, scope: Scope) -> str:
    """A JavaScript stage's text, which a managed stage keeps in a blob."""
    if "ref" not in part:
        return part.code("script")
    name = part.code("ref").removeprefix("urn:x-fusion:").removeprefix("blob:")
    if (text := scope.blob(name)) is None:
        raise Untranslatable(f'its script is the blob "{name}"; import the zipped export, which has the blobs')
    return text


def script_options(part: Part, scope: Scope, script: str) -> dict[str, Any]:
    """The properties that both kinds of script stage take."""
    if "java.net." in script or "org.apache.http" in script:
        part.note("Its HTTP calls need an `http` resource with allow_hosts.")
    return {"collection": scope.collection if "collection" in script else None}
