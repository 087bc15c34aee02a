"""A mark in the PNG files that we write, which shows that they are ours and unedited."""

import struct
import zlib

# The chunk's letter cases make it optional, private and unsafe to copy, so the PNG standard has
# readers skip it and editors drop it.
_NAME = b"rgBD"
_HEADER = 33  # The bytes of the signature and of IHDR.
MARKED_WITHIN = 64


def _with_chunk(png: bytes, name: bytes, data: bytes) -> bytes:
    chunk = struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
    return png[:_HEADER] + chunk + png[_HEADER:]


def mark(png: bytes, origin: bytes = b"", profile: bytes | None = None) -> bytes:
    """Returns a PNG file with the mark, which holds `origin`, and with any ICC colour profile."""
    if profile:
        png = _with_chunk(png, b"iCCP", b"ICC profile\0\0" + zlib.compress(profile))
    return _with_chunk(png, _NAME, origin)


def is_marked(data: bytes) -> bool:
    """Tells whether a file, or its first MARKED_WITHIN bytes, has the mark."""
    return data.startswith(_NAME, _HEADER + 4)


def marked_origin(data: bytes) -> bytes:
    """Returns what a marked file's mark holds. Those of release 0.1.0 are empty."""
    return data[_HEADER + 8 :][: int.from_bytes(data[_HEADER : _HEADER + 4])]
