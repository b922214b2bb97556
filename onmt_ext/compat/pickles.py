"""torch's files, read without torch and without `pickle`'s loader.

Such a file is a zip archive of one pickle and the bytes of its tensors. A pickle is a program for
a stack machine. The machine here has only the instructions that build plain data, and calls
nothing that the file names. Tensors come out as NumPy arrays over a private mapping of the file.
"""

import errno
import math
import mmap
import pickletools
import struct
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from onmt_ext.errors import DamagedFileError

_DTYPES = {
    **{"Float": "<f4", "Double": "<f8", "Half": "<f2", "BFloat16": "<u2", "Bool": "?"},
    **{"Long": "<i8", "Int": "<i4", "Short": "<i2", "Char": "i1", "Byte": "u1"},
}
_LITERALS = {
    *("BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT"),
    *("BINUNICODE", "SHORT_BINUNICODE"),
}
_CONSTANTS: dict[str, Callable[[], object]] = {
    **{"NONE": lambda: None, "NEWTRUE": lambda: True, "NEWFALSE": lambda: False},
    **{"EMPTY_LIST": list, "EMPTY_DICT": dict, "EMPTY_TUPLE": tuple, "EMPTY_SET": set},
}
_LOCAL_HEADER = struct.Struct("<4s22xHH")  # a signature, then the lengths of two fields


class _Name(NamedTuple):
    """Something that the file refers to. It is never imported."""

    dotted: str


class _Storage(NamedTuple):
    data: NDArray[Any]  # (elements,)


class _Attributes(dict[str, Any]):
    """Stands in for a Namespace."""


def read_pickle(path: str | Path) -> Any:
    """What `torch.save` was given, with arrays for tensors and a dictionary for a Namespace."""
    with Path(path).open("rb") as file:
        try:
            return _Machine(_Archive(file)).run()
        except OSError as error:
            if error.errno != errno.EINVAL:  # a seek to before the start, by a damaged directory
                raise
            cause: Exception = error
        except (zipfile.BadZipFile, struct.error, NotImplementedError, ArithmeticError) as error:
            cause = error
        except (ValueError, TypeError, LookupError) as error:
            cause = error
    raise DamagedFileError(f"{path} is truncated or is not a checkpoint: {cause}")


def write_pickle(contents: Any, file: BinaryIO) -> None:
    """As `torch.save`, with a tensor for each array. Arrays that are one are written once."""
    import torch

    tensors: dict[object, torch.Tensor] = {}

    def tensor(array: NDArray[Any]) -> torch.Tensor:
        key = array.ctypes.data, array.shape, array.strides, array.dtype
        return tensors.setdefault(key, torch.from_numpy(array))

    try:
        torch.save(map_leaves(tensor, np.ndarray, contents), file)
    except RuntimeError as error:  # torch's writer fails again as it closes a full disk
        raise error.__context__ or error from None


def map_leaves[T](function: Callable[[T], object], kind: type[T], tree: Any) -> Any:
    """A copy of nested dictionaries, lists and tuples, with each leaf of one kind converted."""
    if isinstance(tree, dict):
        return {key: map_leaves(function, kind, value) for key, value in tree.items()}
    if isinstance(tree, list | tuple):
        return type(tree)([map_leaves(function, kind, value) for value in tree])
    return function(tree) if isinstance(tree, kind) else tree


class _Archive:
    def __init__(self, file: BinaryIO) -> None:
        with zipfile.ZipFile(file) as archive:  # all are in one folder, of any name
            self._entries = {e.filename.partition("/")[2]: e for e in archive.infolist()}
        self._bytes = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
        if self._bytes[:2] != b"PK":
            raise ValueError("something comes before the archive")
        if "byteorder" in self._entries and self.read("byteorder") != b"little":
            raise ValueError("it is big-endian")

    def read(self, name: str) -> memoryview:
        if (entry := self._entries.get(name)) is None:
            raise ValueError(f"it lacks {name}")
        if entry.compress_type != zipfile.ZIP_STORED:
            raise ValueError(f"{name} is compressed")
        signature, *lengths = _LOCAL_HEADER.unpack_from(self._bytes, entry.header_offset)
        start = entry.header_offset + _LOCAL_HEADER.size + sum(lengths)
        if signature != b"PK\3\4" or not 0 <= start <= len(self._bytes) - entry.file_size:
            raise ValueError(f"{name} lies outside the file")
        return self._bytes[start : start + entry.file_size]


class _Machine:
    def __init__(self, archive: _Archive) -> None:
        self._archive = archive
        self._stack: list[Any] = []
        self._marks: list[int] = []
        self._storages: dict[tuple[str, str], _Storage] = {}

    def run(self) -> Any:
        stack, memo = self._stack, dict[Any, Any]()
        for instruction, argument, _ in pickletools.genops(bytes(self._archive.read("data.pkl"))):
            if (name := instruction.name) in _LITERALS:
                stack.append(argument)
            elif name in ("BINPUT", "LONG_BINPUT", "MEMOIZE"):
                memo[len(memo) if argument is None else argument] = stack[-1]
            elif name in ("BINGET", "LONG_BINGET"):
                stack.append(memo[argument])
            elif name in _CONSTANTS:
                stack.append(_CONSTANTS[name]())
            elif name not in ("PROTO", "FRAME", "STOP"):
                self._execute(name, argument)
        return stack.pop()

    def _execute(self, instruction: str, argument: Any) -> None:
        stack = self._stack
        match instruction:
            case "MARK":
                self._marks.append(len(stack))
            case "TUPLE":
                stack.append(tuple(self._pop()))
            case "TUPLE1" | "TUPLE2" | "TUPLE3":
                stack.append(tuple(self._pop(int(instruction[-1]))))
            case "APPEND" | "APPENDS":
                items = self._pop(1 if instruction == "APPEND" else None)
                list.extend(stack[-1], items)
            case "SETITEM" | "SETITEMS":
                items = self._pop(2 if instruction == "SETITEM" else None)
                dict.update(stack[-1], zip(_keys(items[::2]), items[1::2], strict=True))
            case "ADDITEMS":
                items = self._pop()
                set.update(stack[-1], _keys(items))
            case "GLOBAL":
                stack.append(_Name(argument.replace(" ", ".")))
            case "STACK_GLOBAL":
                stack.append(_Name(".".join(self._pop(2))))
            case "REDUCE" | "NEWOBJ":
                stack.append(_construct(*self._pop(2)))
            case "BUILD":  # a state dictionary's attributes are torch's own notes
                if isinstance(state := stack.pop(), dict) and isinstance(stack[-1], _Attributes):
                    stack[-1].update(state)
            case "BINPERSID":
                stack.append(self._storage(*stack.pop()))
            case _:
                raise ValueError(f"it has the instruction {instruction}")

    def _pop(self, count: int | None = None) -> list[Any]:
        """So many items, or those since the last mark."""
        start = self._marks.pop() if count is None else len(self._stack) - count
        if start < 0:
            raise ValueError("its stack runs out")
        items = self._stack[start:]
        del self._stack[start:]
        return items

    def _storage(self, _tag: str, kind: object, key: object, _place: str, size: int) -> _Storage:
        name = kind.dotted if isinstance(kind, _Name) else ""
        dtype = _DTYPES.get(name.removeprefix("torch.").removesuffix("Storage"))
        if dtype is None or not isinstance(key, str):
            raise ValueError(f"it has a storage of the kind {name}")
        if (key, dtype) not in self._storages:
            data = np.require(np.frombuffer(self._archive.read(f"data/{key}"), dtype), None, "A")
            if name == "torch.BFloat16Storage":  # which is the upper half of a float
                data = (data.astype("<u4") << 16).view("<f4")
            self._storages[key, dtype] = _Storage(data)
        if (found := len(self._storages[key, dtype].data)) != size:
            raise ValueError(f"the storage {key} has {found} elements, and not the number stated")
        return self._storages[key, dtype]


def _keys(items: list[Any]) -> list[Any]:
    """Hashing a nest of tuples could take for ever."""
    if not all(isinstance(item, str | int | float | None) for item in items):
        raise ValueError("it has a key that is neither text nor a number")
    return items


def _construct(function: object, arguments: object) -> Any:
    name = function.dotted if isinstance(function, _Name) else "that it builds"
    match name, arguments:
        case "collections.OrderedDict", ():
            return {}
        case "argparse.Namespace", ():
            return _Attributes()
        case "__builtin__.set" | "builtins.set", (list(items),):
            return set(_keys(items))
        case "torch._utils._rebuild_tensor_v2", (_Storage(data), int(at), shape, strides, *_):
            return _array(data, at, shape, strides)
    raise ValueError(f"it refers to the code {name}")


def _array(data: NDArray[Any], offset: int, shape: Any, strides: Any) -> NDArray[Any]:
    """The offset and the strides count elements."""
    if len(shape) > 8 or not all(type(n) is int and n >= 0 for n in (offset, *shape, *strides)):
        raise ValueError("a tensor has a shape that is not one")
    last = offset + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    if (count := math.prod(shape)) > len(data) or (count and last >= len(data)):
        raise ValueError("a tensor is larger than its storage")
    size = data.itemsize
    return np.ndarray(shape, data.dtype, data, offset * size, [n * size for n in strides])
