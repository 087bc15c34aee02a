"""The mark by which we know the PNG files that we wrote, and that nobody has edited since."""

import zlib

# An empty chunk. Its letter cases make it optional, private and unsafe to copy, so the PNG standard
# has readers skip it and editors drop it.
_NAME = b"rgBD"
_CHUNK = bytes(4) + _NAME + zlib.crc32(_NAME).to_bytes(4)
_HEADER = 33  # The bytes of the signature and of IHDR.
MARKED_WITHIN = _HEADER + len(_CHUNK)


def mark(png: bytes) -> bytes:
    """Returns a PNG file with the mark."""
    return png[:_HEADER] + _CHUNK + png[_HEADER:]


def is_marked(data: bytes) -> bool:
    """Tells whether a file, or its first MARKED_WITHIN bytes, has the mark."""
    return data.startswith(_CHUNK, _HEADER)
