"""Pretty-printers for Tensor, Ref and Fixed. In gdb or ~/.gdbinit: source tensor_printers.py

They only read memory, so they work on core files too."""

import itertools
import math
import re
import struct
from collections.abc import Callable, Sequence

import gdb

# As in the library's own printing: beyond this many elements, only the ends of each dimension are shown.
MAX_ELEMENT_COUNT, EDGE_ITEM_COUNT = 1000, 3
MAX_RANK, INLINE_RANK = 64, 6
NON_INTEGER_FORMATS = {
    "bool": ("bool", "?"),
    "tensor::Half": ("float16", "e"),
    "tensor::BFloat16": ("bfloat16", "H"),
    "float": ("float32", "f"),
    "double": ("float64", "d"),
    "std::complex<float>": ("complex64", "2f"),
    "std::complex<double>": ("complex128", "2d"),
}


def get_dtype_format(element: gdb.Type) -> tuple[str, str]:
    """The dtype's name, and its format for `struct`."""
    element = element.strip_typedefs().unqualified()
    if str(element) in NON_INTEGER_FORMATS:
        return NON_INTEGER_FORMATS[str(element)]
    if element.code == gdb.TYPE_CODE_STRUCT:
        return NON_INTEGER_FORMATS["tensor::Half" if "Binary16" in str(element) else "tensor::BFloat16"]
    letter = {1: "b", 2: "h", 4: "i", 8: "q"}[element.sizeof]
    return (f"int{8 * element.sizeof}", letter) if element.is_signed else (f"uint{8 * element.sizeof}", letter.upper())


def format_element(dtype: str, layout: str, data: bytes) -> str:
    parts = struct.unpack("f", b"\0\0" + data) if dtype == "bfloat16" else struct.unpack(layout, data)
    if isinstance(parts[0], int):
        return str(parts[0]).lower()
    digits = 15 if layout[-1] == "d" else 7
    return f"{parts[0]:.{digits}g}" + "".join(f"{part:+.{digits}g}j" for part in parts[1:])


def format_array(sizes: Sequence[int], strides: Sequence[int], format_at: Callable[[int], str]) -> str:
    is_summarized = math.prod(sizes) > MAX_ELEMENT_COUNT
    item_counter = itertools.count()

    def format_dimension(dim: int, offset: int) -> str:
        if dim == len(sizes):
            next(item_counter)
            return format_at(offset)
        size = sizes[dim]
        items: list[str] = []
        for i in (
            [*range(EDGE_ITEM_COUNT), None, *range(size - EDGE_ITEM_COUNT, size)]
            if is_summarized and size > 2 * EDGE_ITEM_COUNT
            else range(size)
        ):
            # Many short dimensions would still make too many elements.
            if next(item_counter) > 4 * MAX_ELEMENT_COUNT + MAX_RANK:
                return "[" + ", ".join([*items, "..."]) + "]"
            items.append("..." if i is None else format_dimension(dim + 1, offset + i * strides[dim]))
        return "[" + ", ".join(items) + "]"

    return format_dimension(0, 0) if 0 not in sizes else "[]"


class TensorPrinter:
    def __init__(self, value: gdb.Value, kind: str, tag: gdb.Type) -> None:
        self._handle, self._kind = value["handle_"], kind
        self._element = tag.template_argument(0)
        self._is_on_cuda = "Cuda" in str(tag.template_argument(1))

    def to_string(self) -> str:
        handle, rank = self._handle, int(self._handle["rank"])
        if not 0 <= rank <= MAX_RANK or int(handle["element_size"]) != self._element.sizeof:
            return f"{self._kind} <not constructed>"
        if rank > INLINE_RANK:
            numbers = handle["owner"]["data"].cast(handle["numel"].type.pointer())
            sizes, strides = ([int(numbers[first + d]) for d in range(rank)] for first in (0, rank))
        else:
            sizes, strides = (
                [int(handle[name][d]) for d in range(rank)] for name in ("inline_sizes", "inline_strides")
            )
        dtype, layout = get_dtype_format(self._element)
        head = f"{self._kind} {dtype} {sizes}" + ("" if handle["contiguous"] else f" strides {strides}")
        if self._is_on_cuda:
            return head + " on CUDA"

        def format_at(offset: int) -> str:
            size = self._element.sizeof
            return format_element(
                dtype, layout, bytes(gdb.selected_inferior().read_memory(int(handle["data"]) + offset * size, size))
            )

        try:
            return f"{head} = {format_array(sizes, strides, format_at)}"
        except gdb.MemoryError:
            return head + " <unreadable>"


class FixedPrinter:
    def __init__(self, value: gdb.Value, tag: gdb.Type) -> None:
        self._value, self._tag = value, tag

    def to_string(self) -> str:
        element = self._tag.template_argument(0)
        sizes = [int(size) for size in re.findall(r", (\d+)", str(self._tag))]
        strides = [math.prod(sizes[d + 1 :]) * element.sizeof for d in range(len(sizes))]
        dtype, layout = get_dtype_format(element)
        data = self._value.cast(gdb.lookup_type("unsigned char").array(self._tag.sizeof - 1))

        def format_at(offset: int) -> str:
            return format_element(dtype, layout, bytes(int(data[offset + i]) for i in range(element.sizeof)))

        return f"Fixed {dtype} {sizes} = {format_array(sizes, strides, format_at)}"


def find_printer(value: gdb.Value) -> TensorPrinter | FixedPrinter | None:
    tag = value.type.strip_typedefs().unqualified()
    if tag.code in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF):
        return find_printer(value.referenced_value())
    match = re.fullmatch(r"tensor::(Tensor|Ref|Fixed)<.*>", tag.tag or "")
    if match is None:
        return None
    return FixedPrinter(value, tag) if match[1] == "Fixed" else TensorPrinter(value, match[1], tag)


gdb.pretty_printers.append(find_printer)
