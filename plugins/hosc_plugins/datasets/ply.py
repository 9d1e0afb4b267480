"""A PLY reader. trimesh's requires all faces of a binary file to have the same corner count."""

import io
import itertools
import struct
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, Literal

import numpy as np

from hosc_plugins.datasets.polygons import Polygons, TruncatedMeshError

_BYTE_ORDERS: dict[str, Literal["=", "<", ">"]] = {
    "ascii": "=",
    "binary_little_endian": "<",
    "binary_big_endian": ">",
}
# NumPy reads the other type names of PLY, such as uint8 and float32, as PLY defines them.
_TYPE_ALIASES = {"char": "i1", "uchar": "u1", "int": "i4", "uint": "u4", "float": "f4"}
_LENGTH_CODES = {1: "B", 2: "H", 4: "I", 8: "Q"}  # struct's unsigned types, by size in bytes.
_POSITION_NAMES, _NORMAL_NAMES = ("x", "y", "z"), ("nx", "ny", "nz")
_INDEX_LIST_NAMES = ("vertex_indices", "vertex_index")

type Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class _Property:
    """A scalar of ``dtype``, or a list of them if ``length_format`` is the length's encoding."""

    name: str
    dtype: np.dtype
    length_format: struct.Struct | None = None


@dataclass(frozen=True)
class _Element:
    name: str
    record_count: int
    properties: list[_Property] = field(default_factory=list)


def read_ply(path: Path) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None]:
    """Return the arguments of ``Surface``: vertices, and triangles or else any normals."""
    with path.open("rb") as file:
        is_ascii, elements = _parse_header(file)
        columns, polygons = (_parse_ascii if is_ascii else _parse_binary)(file, elements)
    if not columns:
        return np.empty((0, 3)), None, None
    vertices = np.stack([columns[name] for name in _POSITION_NAMES], axis=1, dtype=np.float64)
    if polygons is not None:
        return vertices, polygons.triangulate(vertices), None
    if not columns.keys() >= set(_NORMAL_NAMES):
        return vertices, None, None
    return (
        vertices,
        None,
        np.stack([columns[name] for name in _NORMAL_NAMES], axis=1, dtype=np.float64),
    )


def _parse_header(file: BinaryIO) -> tuple[bool, list[_Element]]:
    """Return whether the body is ASCII, and the elements that have records."""
    if file.readline().decode("utf-8-sig", errors="replace").strip().lower() != "ply":
        raise ValueError("the first line is not 'ply'")
    encoding = "ascii"
    elements: list[_Element] = []

    def parse_type(name: str) -> np.dtype:
        return np.dtype(_TYPE_ALIASES.get(name, name)).newbyteorder(_BYTE_ORDERS[encoding])

    for line in file:
        match line.decode(errors="replace").split():
            case ["format", name, *_]:
                encoding = name
            case ["element", name, count]:
                elements.append(_Element(name, int(count)))
            case ["property", "list", length_type, item_type, name]:
                code = _BYTE_ORDERS[encoding] + _LENGTH_CODES[parse_type(length_type).itemsize]
                list_property = _Property(name, parse_type(item_type), struct.Struct(code))
                elements[-1].properties.append(list_property)
            case ["property", scalar_type, name]:
                elements[-1].properties.append(_Property(name, parse_type(scalar_type)))
            case ["element" | "property", *_]:
                raise ValueError(f"invalid header line {line.strip()!r}")
            case ["end_header"]:
                return encoding == "ascii", [e for e in elements if e.record_count > 0]
    raise TruncatedMeshError


def _find_index_list(element: _Element) -> int:
    """Return the index, in a face element's properties, of the list of vertex indices."""
    for index, prop in enumerate(element.properties):
        if prop.length_format and prop.name in _INDEX_LIST_NAMES:
            return index
    raise ValueError(f"the face element has no {_INDEX_LIST_NAMES[0]} list")


def _parse_ascii(file: BinaryIO, elements: list[_Element]) -> tuple[Columns, Polygons | None]:
    """Parse one record per line. MeshLab writes some lines with more values than it declares."""
    columns, polygons = {}, None
    with io.TextIOWrapper(file, "ascii", errors="replace") as text:
        lines = filter(str.strip, text)
        for element in elements:
            records = itertools.islice(lines, element.record_count)
            if element.name == "vertex":
                scalars = itertools.takewhile(lambda p: not p.length_format, element.properties)
                column_indices = {
                    p.name: i
                    for i, p in enumerate(scalars)
                    if p.name in _POSITION_NAMES + _NORMAL_NAMES
                }
                values = np.loadtxt(records, usecols=list(column_indices.values()), ndmin=2)
                if len(values) < element.record_count:
                    raise TruncatedMeshError
                columns = dict(zip(column_indices, values.T, strict=True))
            elif element.name == "face":
                preceding = element.properties[: _find_index_list(element)]
                rows = (_skip_tokens(record.split(), preceding) for record in records)
                polygons = Polygons.from_tokens(rows, element.record_count)
            elif sum(1 for _ in records) < element.record_count:
                raise TruncatedMeshError
    return columns, polygons


def _skip_tokens(tokens: list[str], properties: list[_Property]) -> list[str]:
    for prop in properties:
        tokens = tokens[1 + int(tokens[0]) if prop.length_format else 1 :]
    return tokens


def _parse_binary(file: BinaryIO, elements: list[_Element]) -> tuple[Columns, Polygons | None]:
    body, offset = file.read(), 0
    columns, polygons = {}, None
    for element in elements:
        record_offsets, offset = _locate_records(body, offset, element)
        locations = _locate_properties(body, record_offsets, element)
        if element.name == "vertex":
            columns = {
                prop.name: _gather_values(body, offsets, prop.dtype)
                for prop, offsets, _ in locations
                if prop.name in _POSITION_NAMES + _NORMAL_NAMES
            }
        elif element.name == "face":
            prop, offsets, lengths = next(
                itertools.islice(locations, _find_index_list(element), None)
            )
            item_size = prop.dtype.itemsize
            item_offsets = np.repeat(offsets - item_size * (lengths.cumsum() - lengths), lengths)
            item_offsets += item_size * np.arange(len(item_offsets))
            vertex_indices = _gather_values(body, item_offsets, prop.dtype).astype(np.int64)
            polygons = Polygons(vertex_indices, lengths)
    if body[offset:].strip():
        raise ValueError(f"{len(body) - offset:,} bytes follow the last element")
    return columns, polygons


def _locate_records(body: bytes, start: int, element: _Element) -> tuple[np.ndarray, int]:
    """Return the byte offset of each of ``element``'s records, and the offset after the last."""
    record_size = _skip_record(body, start, element) - start
    end = start + record_size * element.record_count
    if end <= len(body):
        # Records usually have one size, which can be verified without a loop over them.
        offsets = np.arange(start, end, record_size)
        locations = _locate_properties(body, offsets, element)
        if all((lengths == lengths[0]).all() for _, _, lengths in locations):
            return offsets, end
    scanned_offsets, end = array("q"), start
    for _ in range(element.record_count):
        scanned_offsets.append(end)
        end = _skip_record(body, end, element)
    return np.asarray(scanned_offsets), end


def _skip_record(body: bytes, offset: int, element: _Element) -> int:
    """Return the offset after the record that starts at ``offset``."""
    for prop in element.properties:
        length = 1
        if prop.length_format:
            if offset + prop.length_format.size > len(body):
                raise TruncatedMeshError
            (length,) = prop.length_format.unpack_from(body, offset)
            offset += prop.length_format.size
        offset += length * prop.dtype.itemsize
    if offset > len(body):
        raise TruncatedMeshError
    return offset


def _locate_properties(
    body: bytes, offsets: np.ndarray, element: _Element
) -> Iterator[tuple[_Property, np.ndarray, np.ndarray]]:
    """Yield each property with, for each record, the offset of its values and their count."""
    for prop in element.properties:
        lengths = np.broadcast_to(1, len(offsets))
        if prop.length_format:
            length_dtype = np.dtype(prop.length_format.format)
            lengths = _gather_values(body, offsets, length_dtype).astype(np.int64)
            offsets = offsets + length_dtype.itemsize
        yield prop, offsets, lengths
        offsets = offsets + lengths * prop.dtype.itemsize


def _gather_values(body: bytes, offsets: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Read one value of ``dtype`` at each byte offset, which need not be aligned."""
    return np.ndarray(len(body) - dtype.itemsize + 1, dtype, body, strides=(1,))[offsets]
