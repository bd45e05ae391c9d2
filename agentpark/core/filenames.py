"""File names made from any text, valid on Windows, macOS and Linux alike."""

from __future__ import annotations

import mimetypes
import re
import unicodedata

LONGEST_STEM = 200  # bytes, which leaves room for a suffix within the usual 255
_FORBIDDEN = re.compile(r'[<>:"/\\|?*\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufeff\ud800-\udfff]+')
_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)", re.IGNORECASE)


def safe_stem(text: str) -> str:
    """One visible path component, without an extension added."""
    stem = _FORBIDDEN.sub(" ", unicodedata.normalize("NFC", text)).lstrip(". -")
    stem = stem.encode()[:LONGEST_STEM].decode(errors="ignore").rstrip(". ")
    return f"_{stem}" if _DEVICE.match(stem) else stem or "untitled"


def split_extension(name: str) -> tuple[str, str]:
    """The stem and the extension with its dot. The dots in "v1.2 plan" or "Dr.Who" begin none."""
    stem, _, ending = name.strip().rpartition(".")
    known = len(ending) > 1 and f".{ending.lower()}" in (".md", ".7z", ".docx", ".xlsx", *mimetypes.types_map)
    if stem and (known or re.fullmatch("[a-z][a-z0-9]{0,9}", ending)):
        return stem, f".{ending}"
    return name, ""
