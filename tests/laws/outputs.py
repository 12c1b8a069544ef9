"""Extraction of all the text in an output file, including compressed and encoded data."""

import base64
import gzip
import re
import zipfile
from pathlib import Path

_BASE64_DATA = re.compile(r"(?<=base64,)[A-Za-z0-9+/]+=*|H4sI[A-Za-z0-9+/]+=*")  # "H4sI" encodes gzip's magic number


def _decode_base64(match):
    data = base64.b64decode(match[0])
    return (gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data).decode(errors="replace")


def extract_text(path, exclude_members=()):
    """Return the text of `path`, with Base64 and gzip data decoded. For a workbook, join the archive's members."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if name not in exclude_members]
            return "\n".join(f"{name}\n{archive.read(name).decode(errors='replace')}" for name in names)
    return _BASE64_DATA.sub(_decode_base64, Path(path).read_text(encoding="utf-8", errors="replace"))
