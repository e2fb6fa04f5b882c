"""What calamine does not tell of a sheet, and setting cells without touching the rest of a file.

A library that saves a workbook builds it anew, and so drops shapes, restyles charts and rounds
numbers. Here only the XML of the changed cells is replaced.
"""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator, Mapping
from typing import Any

from lxml import etree
from openpyxl.formula.translate import Translator
from openpyxl.utils import coordinate_to_tuple, get_column_letter

from pauca.files.tables.formulas import Cell
from pauca.files.tables.writing import without_controls

OFFICE_OPEN = (".xlsx", ".xlsm")
Range = tuple[Cell, Cell]
"""The first and the last cell."""

_BOOK = "xl/workbook.xml"
_FORMULA = re.compile(rb"<(\w+:)?f[ >/]")
_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def xlsx_formulas(content: bytes, sheet: str) -> dict[Cell, str]:
    """Return the text of each formula in a sheet."""
    archive = zipfile.ZipFile(io.BytesIO(content))
    xml = archive.read(_sheet_parts(archive)[sheet])
    texts, shared = {}, {}
    for row, cells in _numbered_rows(etree.fromstring(xml)) if _FORMULA.search(xml) else ():
        for column, cell in _numbered_cells(cells) if cells.find("*/{*}f") is not None else ():
            if (formula := cell.find("{*}f")) is None:
                continue
            text, name = f"={formula.text or ''}", _name(row, column)
            if formula.get("t") == "shared" and formula.text:
                shared[formula.get("si")] = Translator(text, name)
            elif formula.get("t") == "shared":
                text = shared[formula.get("si")].translate_formula(name)
            texts[row, column] = text
    return texts


def ods_layout(content: bytes, sheet: str) -> tuple[dict[Cell, str], list[Range]]:
    """Return the formulas of an OpenDocument sheet as Excel writes them, and its merged ranges."""

    def count(element: Any, what: str) -> int:
        return int(element.get(f"{_ODS_TABLE}number-{what}", 1))

    root = etree.fromstring(zipfile.ZipFile(io.BytesIO(content)).read("content.xml"))
    (table,) = (t for t in root.iter(f"{_ODS_TABLE}table") if t.get(f"{_ODS_TABLE}name") == sheet)
    texts, merged, row = {}, [], 0
    for cells in table.iter(f"{_ODS_TABLE}table-row"):
        column = 0
        for cell in cells:
            if formula := cell.get(f"{_ODS_TABLE}formula"):
                texts[row, column] = re.sub(r"\[\.|\]|(?<=:)\.", "", formula.removeprefix("of:"))
            last = (
                row + count(cell, "rows-spanned") - 1,
                column + count(cell, "columns-spanned") - 1,
            )
            if last != (row, column):
                merged.append(((row, column), last))
            column += count(cell, "columns-repeated")
        row += count(cells, "rows-repeated")
    return texts, merged


def with_values(content: bytes, sheet: str, values: Mapping[int, Mapping[int, Any]]) -> bytes:
    """Return the workbook with new values in one sheet, by row and column.

    Its formulas lose their saved results, which may be stale, and are computed when it is opened.
    """
    old, result = zipfile.ZipFile(io.BytesIO(content)), io.BytesIO()
    parts = _sheet_parts(old)
    with zipfile.ZipFile(result, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            part = old.read(name)
            has_formulas = name in parts.values() and _FORMULA.search(part)
            if values and (has_formulas or name in (parts[sheet], _BOOK)):
                root = etree.fromstring(part)
                _forget_results(root)
                if name == parts[sheet]:
                    _set_values(root, values)
                part = etree.tostring(root, encoding="UTF-8", standalone=True)
            new.writestr(name, part)
    return result.getvalue()


def _sheet_parts(archive: zipfile.ZipFile) -> dict[str, str]:
    """Return the name within the archive of each sheet's XML."""
    links = etree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): posixpath.join("/xl", link.get("Target", "")) for link in links}
    return {
        sheet.get("name"): posixpath.normpath(targets[value]).lstrip("/")
        for sheet in etree.fromstring(archive.read(_BOOK)).iterfind("{*}sheets/{*}sheet")
        for key, value in sheet.items()
        if key.endswith("}id") and value in targets
    }


def _forget_results(root: Any) -> None:
    for formula in root.iterfind("{*}sheetData/*/*/{*}f"):
        cell = formula.getparent()
        cell[:] = [formula]
        cell.attrib.pop("t", None)
    for settings in root.iterfind("{*}calcPr"):
        settings.set("fullCalcOnLoad", "1")


def _set_values(root: Any, values: Mapping[int, Mapping[int, Any]]) -> None:
    table, rows = root.find("{*}sheetData"), dict(_numbered_rows(root))
    for number, changes in values.items():
        row = _child(table, rows, number, "row", str(number + 1))
        row.attrib.pop("spans", None)  # a hint of which cells it has
        cells = dict(_numbered_cells(row))
        for column, value in changes.items():
            _set_value(_child(row, cells, column, "c", _name(number, column)), value)


def _set_value(cell: Any, value: Any) -> None:
    cell[:] = []
    if isinstance(value, str):
        cell.set("t", "inlineStr")
        text = etree.SubElement(etree.SubElement(cell, _tag(cell, "is")), _tag(cell, "t"))
        text.text = without_controls(value)
    else:
        cell.set("t", "b" if isinstance(value, bool) else "n")
        etree.SubElement(cell, _tag(cell, "v")).text = f"{value + 0.0:.15g}"


def _child(parent: Any, children: dict[int, Any], number: int, tag: str, name: str) -> Any:
    """Return the row or cell with this number. An empty one is often absent, and is then added."""
    if number not in children:
        later = min((each for each in children if each > number), default=None)
        children[number] = etree.SubElement(parent, _tag(parent, tag), r=name)
        if later is not None:
            children[later].addprevious(children[number])
    return children[number]


def _numbered_rows(root: Any) -> Iterator[tuple[int, Any]]:
    number = 0
    for row in root.iterfind("{*}sheetData/{*}row"):
        number = int(row.get("r", number + 1))
        yield number - 1, row


def _numbered_cells(row: Any) -> Iterator[tuple[int, Any]]:
    number = 0
    for cell in row.iterfind("{*}c"):
        number = coordinate_to_tuple(name)[1] if (name := cell.get("r")) else number + 1
        yield number - 1, cell


def _name(row: int, column: int) -> str:
    return f"{get_column_letter(column + 1)}{row + 1}"


def _tag(neighbour: Any, name: str) -> Any:
    return etree.QName(etree.QName(neighbour).namespace, name)
