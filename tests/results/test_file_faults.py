"""A file is written whole or not at all, and a bad one is refused in words."""

import json
import os

import numpy as np
import pytest

import hybridagg as ha


@pytest.fixture
def file(ball, tmp_path):
    ha.simulate(ball, until=2.25).save(tmp_path / "ball.npz")
    return tmp_path / "ball.npz"


def rewrite(file, change):
    with np.load(file, allow_pickle=False) as archive:
        arrays = dict(archive)
    manifest = json.loads(arrays["manifest"].tobytes())
    change(manifest, arrays)
    np.savez(file, **arrays | {"manifest": np.frombuffer(json.dumps(manifest).encode(), np.uint8)})


def test_newer_format_asks_for_an_upgrade(file):
    rewrite(file, lambda manifest, _: manifest.update(version=3, written_by="9.0", content=None))
    with pytest.raises(ha.ModelError, match=r"version 3, from hybridagg 9\.0.*Upgrade"):
        ha.load(file)


@pytest.mark.parametrize("share", [0, 0.5, 0.99])
def test_truncated_file_is_refused(file, share):
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    with pytest.raises(ha.ModelError, match=r"ball\.npz' is damaged"):
        ha.load(file)


def test_changed_byte_is_noticed_or_harmless(file):
    whole, refused = file.read_bytes(), 0
    expected = ha.load(file).trajectory("energy")
    for k in range(0, len(whole), 97):
        file.write_bytes(whole[:k] + bytes([whole[k] ^ 0x55]) + whole[k + 1 :])
        try:
            loaded = ha.load(file)
        except ha.ModelError:
            refused += 1
        else:
            assert loaded.trajectory("energy").equals(expected)
    assert refused


def test_other_npz_is_refused(file):
    np.savez(file, x=[1, 2])
    with pytest.raises(ha.ModelError, match="not saved by hybridagg"):
        ha.load(file)


def test_missing_file_is_the_usual_error(tmp_path):
    with pytest.raises(FileNotFoundError):
        ha.load(tmp_path / "none.npz")


def test_pickled_array_is_not_opened(file):
    rewrite(file, lambda _, arrays: arrays.update(a0=np.array([{}], object)))
    with pytest.raises(ha.ModelError, match="allow_pickle"):
        ha.load(file)


def test_formula_cannot_name_any_function_of_numpy(file):
    def change(manifest, _):
        manifest["content"]["sheets"][0]["definitions"]["energy"]["formula"].append(["ones", 0])

    rewrite(file, change)
    with pytest.raises(ha.ModelError, match="unknown step"):
        ha.load(file)


def test_array_of_the_wrong_length_is_refused(file):
    rewrite(file, lambda manifest, arrays: arrays.update({manifest["content"]["events"]["t"]: [1]}))
    with pytest.raises(ha.ModelError, match="wrong shape"):
        ha.load(file)


def test_failed_save_leaves_the_older_file_and_nothing_else(file, ball, monkeypatch):
    def full_disk(*args, **keywords):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np.lib.format, "write_array", full_disk)
    with pytest.raises(OSError, match=r"No space.*ball\.npz"):
        ha.simulate(ball, until=1).save(file)
    assert ha.load(file).t_end == 2.25
    assert list(file.parent.iterdir()) == [file]


@pytest.mark.parametrize("through_link", [False, True])
def test_read_only_file_is_not_replaced(file, sawtooth, through_link):
    link, before = file.with_name("link"), file.read_bytes()
    link.symlink_to(file)
    file.chmod(0o444)
    for result in (ha.simulate(sawtooth, until=1), ha.replicate(sawtooth, 2, until=1)):
        with pytest.raises(PermissionError, match="read-only"):
            result.save(link if through_link else file)
    assert file.read_bytes() == before


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir])
def test_what_is_no_regular_file_is_not_replaced(sawtooth, tmp_path, make):
    make(tmp_path / "special")
    with pytest.raises(OSError, match=r"Not a regular file.*special"):
        ha.simulate(sawtooth, until=1).save(tmp_path / "special")
    assert [(each.name, each.is_file()) for each in tmp_path.iterdir()] == [("special", False)]
