"""One id's turn in a flow."""

from msgspec import Struct

from stageline.store.documents import Document, Origin


class Work(Struct, gc=False):
    """`row` is its place in the batch. `document` is the one that is `loading`, or else the one at `id`, if any."""

    row: int
    id: str
    document: Document | None = None
    loading: bool = False
    origin: Origin | None = None
