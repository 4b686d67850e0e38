"""The container: a ZIP of NumPy arrays, one of which is the JSON that names the others."""

from __future__ import annotations

import errno
import io
import json
import os
import secrets
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ...errors import ModelError

FORMAT, VERSION = "hybridagg", 2
MANIFEST = "manifest"

File = str | os.PathLike[str]
Json = dict[str, Any]

DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)
"""What a reader may raise on a file whose bytes or fields are not as they were written."""


class Arrays:
    """The arrays of one file, by the names that its manifest calls them."""

    def __init__(self) -> None:
        self.named: dict[str, NDArray[Any]] = {}

    def put(self, values: ArrayLike, dtype: DTypeLike = float) -> str:
        name = f"a{len(self.named)}"
        self.named[name] = np.asarray(values, dtype)
        return name

    def get(self, name: str, dtype: DTypeLike, *shape: int | None) -> NDArray[Any]:
        """In `shape`, None stands for any length."""
        array = self.named[name]
        require(
            array.ndim == len(shape)
            and all(size in (None, found) for size, found in zip(shape, array.shape, strict=True)),
            f"the array {name} has the wrong shape",
        )
        return array.astype(dtype, casting="safe", copy=False)

    def indices(self, name: str, limit: int, length: int | None = None) -> NDArray[np.int64]:
        array = self.get(name, np.int64, length)
        require(((array >= 0) & (array < limit)).all(), f"the array {name} is out of range")
        return array


def require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def fields_of(record: object, keys: Mapping[str, str]) -> Json:
    """For a file. `keys` gives the key in the file of each attribute."""
    return {key: getattr(record, name) for name, key in keys.items()}


def keywords_of(stored: Json, keys: Mapping[str, str]) -> dict[str, Any]:
    """The inverse of `fields_of`."""
    return {name: stored[key] for name, key in keys.items()}


def keyed(*same: str, **renamed: str) -> dict[str, str]:
    return {name: name for name in same} | renamed


def write(file: File, holds: str, content: Json, arrays: Arrays) -> None:
    """The file appears whole or not at all, and until then an older one stays as it is."""
    from ... import __version__

    header = {"format": FORMAT, "version": VERSION, "written_by": __version__, "holds": holds}
    text = json.dumps(header | {"content": content}, allow_nan=False, default=np.generic.item)
    entries = {MANIFEST: np.frombuffer(text.encode("ascii"), np.uint8), **arrays.named}
    target = Path(os.path.realpath(file))
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        _check_replaceable(file)
        with open(draft, "xb") as stream:
            _pack(stream, entries)
            stream.flush()
            os.fsync(stream.fileno())
        with suppress(OSError):
            shutil.copymode(target, draft)
        os.replace(draft, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(file)) from None
    finally:
        with suppress(OSError):
            draft.unlink()


def _check_replaceable(file: File) -> None:
    """Renaming a draft over a file asks only for the rights to its folder."""
    path = Path(file)
    if not path.exists():
        return
    if not path.is_file():
        code = errno.EISDIR if path.is_dir() else errno.EINVAL
        raise OSError(code, "Not a regular file. Save under another name")
    # The superuser has access to everything, but did not mean to lose a protected file either.
    if not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):
        raise OSError(errno.EACCES, "The file is read-only. Save under another name")


def _pack(stream: IO[bytes], entries: dict[str, NDArray[Any]]) -> None:
    with zipfile.ZipFile(stream, "w", compresslevel=1) as archive:
        for name, array in entries.items():
            archive.compression = zipfile.ZIP_DEFLATED if _shrinks(array) else zipfile.ZIP_STORED
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.lib.format.write_array(entry, array, allow_pickle=False)


def _shrinks(array: NDArray[Any]) -> bool:
    """Compressing the digits of a million floats takes seconds, and gains little."""
    if array.nbytes < 1_000_000:
        return True
    sample = array.flat[array.size // 2 : array.size // 2 + 10_000].tobytes()
    return len(zlib.compress(sample, 1)) < 0.4 * len(sample)


@contextmanager
def reading(file: File) -> Iterator[tuple[str, Json, Arrays]]:
    """What the file holds, its content and its arrays. A fault in the block counts as damage."""
    name = repr(os.fspath(file))
    with open(file, "rb") as stream:
        try:
            with zipfile.ZipFile(stream) as archive:
                manifest, arrays = _manifest(archive, name), Arrays()
                for entry in archive.namelist():
                    arrays.named[entry.removesuffix(".npy")] = _unpack(archive, entry)
            yield manifest["holds"], manifest["content"], arrays
        except ModelError:
            raise
        except DAMAGE as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ModelError(
                f"{name} is damaged, or was not saved by hybridagg ({cause}). "
                "Restore it from a copy, or run the model again."
            ) from error


def _manifest(archive: zipfile.ZipFile, name: str) -> Json:
    require(f"{MANIFEST}.npy" in archive.namelist(), "it has no manifest")
    manifest = json.loads(_unpack(archive, f"{MANIFEST}.npy").tobytes())
    require(manifest["format"] == FORMAT and manifest["version"] >= 1, "its format is unknown")
    if manifest["version"] > VERSION:
        raise ModelError(
            f"{name} has format version {manifest['version']}, from hybridagg "
            f"{manifest.get('written_by')}, and this one reads up to version {VERSION}. "
            "Upgrade hybridagg to open it."
        )
    return manifest


def _unpack(archive: zipfile.ZipFile, entry: str) -> NDArray[Any]:
    # Reading the entry whole checks its checksum before NumPy trusts its header.
    return np.lib.format.read_array(io.BytesIO(archive.read(entry)), allow_pickle=False)
