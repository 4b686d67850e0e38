"""Machine code on disk. Whatever is wrong with the cache, the only cost is compiling again."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import pickle
import sys
import tempfile
from importlib import resources
from pathlib import Path
from typing import Any

_DIGEST = hashlib.sha256().digest_size


def directory() -> Path:
    shared = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("HYBRIDAGG_CACHE") or Path(shared, "hybridagg"))


@functools.cache
def _own_source() -> bytes:
    files = sorted(resources.files("hybridagg").rglob("*.py"))  # type: ignore[attr-defined]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


def key(*parts: object) -> str:
    """It changes with this package's source and with Python, so no entry is ever stale."""
    return hashlib.sha256(_own_source() + repr((sys.version, parts)).encode()).hexdigest()[:32]


def _seal(name: str, body: bytes) -> bytes:
    return hashlib.sha256(name.encode() + body).digest()


def read(name: str) -> Any:
    """None unless the entry is there, and whole."""
    try:
        stored = (directory() / name).read_bytes()
    except OSError:
        return None
    return (
        pickle.loads(stored[_DIGEST:])
        if stored[:_DIGEST] == _seal(name, stored[_DIGEST:])
        else None
    )


def write(name: str, value: object) -> None:
    """By renaming, so that no other process ever sees half an entry."""
    body = pickle.dumps(value)
    with contextlib.suppress(OSError):
        directory().mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=directory()) as drafts:
            Path(drafts, name).write_bytes(_seal(name, body) + body)
            Path(drafts, name).replace(directory() / name)
