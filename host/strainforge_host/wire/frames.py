"""Packets on a byte stream: COBS between zero bytes, with a CRC-32. See docs/protocol.md."""

from zlib import crc32

from cobs import cobs

_CRC_SIZE = 4
_HEADER_SIZE = 4
_STRAY = 2  # bytes that a spoiled delimiter may leave between frames
_LONGEST = 8192


def encode_frame(packet: bytes) -> bytes:
    return b"\0" + cobs.encode(packet + crc32(packet).to_bytes(_CRC_SIZE, "little")) + b"\0\0"


class FrameReader:
    def __init__(self) -> None:
        self._unfinished = b""

    def feed(self, received: bytes) -> list[bytes | None]:
        """The packets that these bytes complete, with None for each damaged frame."""
        *finished, unfinished = (self._unfinished + received).split(b"\0")
        self._unfinished = unfinished[:_LONGEST]  # endless chatter must not fill the memory
        return [_decode(frame) for frame in finished if len(frame) > _STRAY]


def _decode(frame: bytes) -> bytes | None:
    try:
        content = cobs.decode(frame)
    except cobs.DecodeError:
        return None
    packet, crc = content[:-_CRC_SIZE], content[-_CRC_SIZE:]
    sound = len(packet) >= _HEADER_SIZE and crc32(packet) == int.from_bytes(crc, "little")
    return packet if sound else None
