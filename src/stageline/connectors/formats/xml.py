"""Reads XML as a stream of record elements, through lxml. It fetches no DTD and no external entity."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from functools import lru_cache
from typing import Any

import msgspec
from lxml import etree

from stageline.connectors.files.compression import damage_errors, decompressing
from stageline.connectors.files.input_file import InputFile
from stageline.connectors.formats.base import Format, Piece, Reader
from stageline.connectors.formats.cells import cell_conformer
from stageline.core.batch import Batch, Unreadable
from stageline.core.errors import FatalError, nearest, suggest
from stageline.core.json_lines import read_lines

_PARSING = {
    "huge_tree": True,
    "resolve_entities": "internal",
    "no_network": True,
    "remove_comments": True,
    "remove_pis": True,
}
_NIL = "{http://www.w3.org/2001/XMLSchema-instance}nil"
_TEXT = "#text"
_CHUNK = 2**16
_encode = msgspec.json.Encoder().encode


class _XmlReader(Reader):
    def pieces(self, file: InputFile, resume: Any, size: Callable[[], int]) -> Iterator[Piece | None]:
        held: list[tuple[int, Any]] = []
        count = length = 0
        with file.open() as raw:
            try:
                for count, element in enumerate(self._elements(decompressing(raw, file.compression), file), 1):
                    if count > (resume or 0):
                        held.append((element.sourceline, self._line(element)))
                        length += len(held[-1][1])
                    if length >= size():
                        yield Piece(_content(held), count, raw.tell() / file.size if file.size else None)
                        held, length = [], 0
            except etree.XMLSyntaxError as error:
                hint = "; if it declares no encoding or a wrong one, set `encoding`" if "ncod" in error.msg else ""
                raise FatalError(f"{file.name}:{error.lineno}: not well-formed XML: {error.msg}{hint}") from None
            except damage_errors(file.compression) as error:
                raise FatalError(f"{file.name} is damaged or cut off: {error}") from None
        if held:
            yield Piece(_content(held), count, 1)

    def _elements(self, stream: Any, file: InputFile) -> Iterator[Any]:
        """Each outermost record element. What has been read is then taken out of the tree."""
        wanted = self.options.record_element and self.options.record_element.rpartition(":")[2]
        encoding = self.options.encoding.removesuffix("-sig") if "encoding" in self.options.model_fields_set else None
        root, found, since = None, False, 0
        passed: set[str] = set()

        def finished(parent: Any, ended: bool) -> Iterator[Any]:
            nonlocal since
            # Only an element's last child can still be open.
            children = list(parent)
            for child in children:
                is_open = not ended and child is children[-1]
                name = _local(child.tag)
                if wanted in (None, name):
                    if not is_open:
                        yield child
                else:
                    passed.update([name] if len(passed) < 50 else [])
                    yield from finished(child, not is_open)
            if done := len(children) - (bool(children) and not ended):
                children.clear()
                del parent[:done]
                since = 0

        data = stream.read(_CHUNK).lstrip(b" \t\r\n")
        scout = etree.XMLPullParser(("start",), encoding=encoding, **_PARSING)
        scout.feed(data)
        # An event for every element would cost more than the parsing, so only the root's name is asked for.
        tag = next((element.tag for _, element in scout.read_events()), None)
        parser = etree.XMLPullParser(("start",), tag=tag, encoding=encoding, **_PARSING)
        while True:
            parser.feed(data) if data else parser.close()
            for _, element in parser.read_events():
                root = element if root is None else root
            since += len(data)
            if root is not None and _local(root.tag) == wanted:
                elements = iter(() if data else [root])
            else:
                elements = finished(root, not data) if root is not None else iter(())
            for element in elements:
                found = True
                yield element
            if not data:
                break
            if since > 4 * self.limits.record_size:
                raise FatalError(f"{file.name}: {self.limits.too_large(since)}; check `record_element`")
            data = stream.read(_CHUNK)
        if wanted and passed and not found:
            # A feed may well have no items today, so only a likely misspelling stops the run.
            message = f'{file.name} has no element "{wanted}"{suggest(wanted, passed)}'
            if nearest(wanted, {name for name in passed if name != f"{wanted}s"}, cutoff=0.75):
                raise FatalError(message)
            self.context.log("warn", message)

    def _line(self, element: Any) -> bytes | Unreadable:
        """An element as a line of JSON."""
        try:
            value = _value(element, self.options.lists)
            return _encode(value if type(value) is dict else {_local(element.tag): value})
        except RecursionError:
            return Unreadable(self.limits.too_deep(), etree.tostring(element, encoding="unicode", with_tail=False), {})

    def read(self, file: InputFile, content: Any, *, decode: bool) -> Batch:
        numbers, data, too_deep = content
        batch = read_lines(data, lambda row: {"path": file.name, "line": numbers[row]}, self.limits, decode=decode)
        if too_deep:
            found = [unreadable._replace(origin={"path": file.name, "line": line}) for line, unreadable in too_deep]
            batch.intake = batch.intake._replace(unreadable=[*batch.intake.unreadable, *found])
        return self.typed(batch, lambda: cell_conformer(self.options))

    def reread(self, file: InputFile, raw: bytes, line: int) -> Batch | None:
        return self.read(file, ([line], raw + b"\n", []), decode=True) if raw.startswith(b"{") else None


@lru_cache(4096)
def _local(name: str) -> str:
    return name.rpartition("}")[2]


def _content(held: list[tuple[int, Any]]) -> tuple[list[int], bytes, list[tuple[int, Unreadable]]]:
    good = [item for item in held if type(item[1]) is bytes]
    too_deep = [item for item in held if type(item[1]) is not bytes] if len(good) < len(held) else []
    return [line for line, _ in good], b"\n".join([*(data for _, data in good), b""]), too_deep


def _value(element: Any, lists: Collection[str]) -> Any:
    """Text for a leaf. Else an object of `@attributes`, children by local name, and any text of its own."""
    attributes = element.items()
    if not attributes and not len(element):
        return element.text or ""
    if attributes and element.get(_NIL) in ("true", "1") and len(attributes) == 1:
        return None
    value: dict[str, Any] = {}
    if attributes:
        local = Counter(_local(name) for name, _ in attributes)
        value = {"@" + (short if local[short := _local(name)] == 1 else name): text for name, text in attributes}
    mixed = bool(element.text and not element.text.isspace())
    for child in element:
        name = _local(child.tag)
        item = _value(child, lists) if len(child) or child.keys() else child.text or ""
        if name not in value:
            value[name] = [item] if name in lists else item
        elif type(value[name]) is list:
            value[name].append(item)
        else:
            value[name] = [value[name], item]
        if (tail := child.tail) and not tail.isspace():
            mixed = True
    if mixed:
        value[_TEXT] = "".join(element.itertext())
    return value


Xml = Format(_XmlReader, None)
