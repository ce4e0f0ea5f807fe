"""The merged cells of an OpenDocument sheet, which calamine does not report."""

import io
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree

from ogive.tables.source import Bytes

Corners = tuple[tuple[int, int], tuple[int, int]]

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def cells_merged_down(data: Bytes, sheet: str) -> Iterator[Corners]:
    """The top and the bottom of each, as a row and a column from 0."""
    content = zipfile.ZipFile(io.BytesIO(data)).read("content.xml")
    if b"number-rows-spanned" not in content:
        return
    tables = ElementTree.fromstring(content).iter(f"{_TABLE}table")
    top = 0
    for row in next(each for each in tables if each.get(f"{_TABLE}name") == sheet).iter(f"{_TABLE}table-row"):
        left = 0
        for cell in row:
            if (height := _count(cell, "rows-spanned")) > 1:
                yield (top, left), (top + height - 1, left)
            left += _count(cell, "columns-repeated")
        top += _count(row, "rows-repeated")


def _count(element: ElementTree.Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", "1"))
