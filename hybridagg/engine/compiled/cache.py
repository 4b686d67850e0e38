"""Machine code on disk. Whatever is wrong with the cache, the only cost is compiling again."""

from __future__ import annotations

import contextlib
import hashlib
import os
import tempfile
from pathlib import Path

_DIGEST = hashlib.sha256().digest_size


def directory() -> Path:
    shared = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("HYBRIDAGG_CACHE") or Path(shared, "hybridagg"))


def key(assembly: str, *settings: object) -> str:
    """It is of all that the compiler is given, so no entry is ever stale."""
    return hashlib.sha256((assembly + repr(settings)).encode()).hexdigest()[:32]


def _seal(name: str, body: bytes) -> bytes:
    return hashlib.sha256(name.encode() + body).digest()


def read(name: str) -> bytes | None:
    """None unless the entry is there, and whole."""
    try:
        stored = (directory() / name).read_bytes()
    except OSError:
        return None
    return stored[_DIGEST:] if stored[:_DIGEST] == _seal(name, stored[_DIGEST:]) else None


def write(name: str, body: bytes) -> None:
    """By renaming, so that no other process ever sees half an entry."""
    with contextlib.suppress(OSError):
        directory().mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=directory()) as drafts:
            Path(drafts, name).write_bytes(_seal(name, body) + body)
            Path(drafts, name).replace(directory() / name)
