"""Compound files: Office before 2007, and any Office file that has a password."""

from stageline.core.errors import RecordError
from stageline.documents.formats.content import Content, Extracted
from stageline.documents.formats.spreadsheet import workbook_text


def read_compound(content: Content) -> Extracted:
    """Only Excel's is read."""

    def has(stream: str) -> bool:
        return f"{stream}\0".encode("utf-16-le") in content.data

    if has("EncryptedPackage"):
        raise RecordError("the file is encrypted; remove its password first")
    if has("Workbook") and not has("WordDocument") and not has("PowerPoint Document"):
        return Extracted(workbook_text(content), {"content_type_s": "application/vnd.ms-excel"})
    raise RecordError("the file is damaged, or in a format from before Office 2007; save it as .docx or .pptx")
