"""What the sentencepiece library does not offer of a model file, which is a protocol buffer."""

from collections.abc import Collection, Iterator
from enum import IntEnum

# The numbers of fields in sentencepiece_model.proto.
_PIECES, _TRAINER = 1, 2
_TEXT, _TYPE = 1, 3


class ModelType(IntEnum):
    UNIGRAM = 1
    BPE = 2
    WORD = 3
    CHAR = 4


class PieceType(IntEnum):
    NORMAL = 1
    UNKNOWN = 2
    CONTROL = 3
    USER_DEFINED = 4
    UNUSED = 5
    BYTE = 6


def model_type(model: bytes) -> int:
    trainer = b"".join(value for number, value, _ in _fields(model) if number == _TRAINER)
    return _type(trainer)


def piece_types(model: bytes) -> list[int]:
    return [_type(value) for number, value, _ in _fields(model) if number == _PIECES]


def restricted(model: bytes, vocabulary: Collection[str]) -> bytes:
    """The model with its other pieces unused, except single characters.

    The library's `set_vocabulary` did that, but version 0.2.3 no longer has it.
    """
    parts = []
    for number, value, whole in _fields(model):
        if number == _PIECES and _type(value) in (PieceType.NORMAL, PieceType.UNUSED):
            text = next(text for field, text, _ in _fields(value) if field == _TEXT).decode()
            kind = PieceType.NORMAL if text in vocabulary or len(text) == 1 else PieceType.UNUSED
            piece = value + bytes([_TYPE << 3, kind])  # a field's last value is the one that counts
            whole = bytes([_PIECES << 3 | 2]) + _varint(len(piece)) + piece
        parts.append(whole)
    return b"".join(parts)


def _type(message: bytes) -> int:
    return {number: value for number, value, _ in _fields(message)}.get(_TYPE, b"\1")[0]


def _fields(message: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """The number of each field, its value, and all its bytes."""
    end = 0
    while (start := end) < len(message):
        key, position = _read_varint(message, start)
        match key & 7:
            case 0:
                _, end = _read_varint(message, position)
            case 2:
                length, position = _read_varint(message, position)
                end = position + length
            case wire_type:
                end = position + (8 if wire_type == 1 else 4)
        yield key >> 3, message[position:end], message[start:end]


def _read_varint(message: bytes, position: int) -> tuple[int, int]:
    value = shift = 0
    while (byte := message[position]) & 0x80:
        value, shift, position = value | (byte & 0x7F) << shift, shift + 7, position + 1
    return value | byte << shift, position + 1


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)
