"""Small media files, made on the spot."""

import io
import struct
import wave

from PIL import Image


def picture(width=320, height=320, format="PNG", colour="teal"):
    Image.new("RGB", (width, height), colour).save(content := io.BytesIO(), format)
    return content.getvalue()


def sound(seconds=3):
    with wave.open(content := io.BytesIO(), "wb") as file:
        file.setparams((1, 1, 8000, 0, "NONE", ""))
        file.writeframes(bytes(8000 * seconds))
    return content.getvalue()


def _box(name, *parts):
    return struct.pack(">I4s", 8 + sum(map(len, parts)), name.encode()) + b"".join(parts)


def _words(*numbers):
    return struct.pack(f">{len(numbers)}I", *numbers)


def movie(seconds=3, width=640, height=480, fps=24):
    """An MP4 with true headers and blank frames."""
    frames, matrix = seconds * fps, _words(65536, 0, 0, 0, 65536, 0, 0, 0, 2**30)
    size = struct.pack(">HH", width, height)
    entry = _box(
        "jpeg", _words(0, 1, 0, 0, 0, 0), size, _words(72 << 16, 72 << 16, 0), b"\0\1", bytes(32), b"\0\x18\xff\xff"
    )
    tables = _box(
        "stbl",
        _box("stsd", _words(0, 1), entry),
        _box("stts", _words(0, 1, frames, 1)),
        _box("stsc", _words(0, 1, 1, frames, 1)),
        _box("stsz", _words(0, 1, frames)),
        _box("stco", _words(0, 1, 28)),
    )
    media = _box(
        "mdia",
        _box("mdhd", _words(0, 0, 0, fps, frames, 0)),
        _box("hdlr", _words(0, 0), b"vide", bytes(13)),
        _box("minf", _box("vmhd", _words(1, 0, 0)), tables),
    )
    header = _box("tkhd", _words(3, 0, 0, 1, 0, frames, 0, 0, 0, 0), matrix, _words(width << 16, height << 16))
    whole = _box("mvhd", _words(0, 0, 0, fps, frames, 65536, 1 << 24, 0, 0), matrix, bytes(24), _words(2))
    start = _box("ftyp", b"isom", _words(0), b"isom") + _box("mdat", bytes(frames))
    return start + _box("moov", whole, _box("trak", header, media))
