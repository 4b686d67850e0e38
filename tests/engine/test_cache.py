"""Whatever is wrong with the compile cache, the only cost is compiling again."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import hybridagg as ha
from hybridagg.engine.compiled import cache


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HYBRIDAGG_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-5], lambda data: data.replace(b"code", b"node")],
    ids=["emptied", "truncated", "altered"],
)
def test_damaged_entry_is_a_miss_and_is_replaced(folder, damage):
    cache.write("entry", b"machine code")
    (folder / "entry").write_bytes(damage((folder / "entry").read_bytes()))
    assert cache.read("entry") is None
    cache.write("entry", b"machine code")
    assert cache.read("entry") == b"machine code"


def test_entry_under_another_name_is_a_miss(folder):
    cache.write("one", b"machine code")
    (folder / "one").rename(folder / "other")
    assert cache.read("other") is None


def test_other_code_or_other_settings_have_other_keys():
    assert len({cache.key("code", 2), cache.key("edited", 2), cache.key("code", 0)}) == 3


def test_files_that_are_upgraded_under_a_running_process_are_not_compiled(tmp_path):
    shutil.copytree(Path(ha.__file__).parent, tmp_path / "hybridagg")
    upgrade = "open(ha.engine.core.loop.__file__, 'w').write('def run(): pass')"
    script = SCRIPT.replace("a = ", f"{upgrade}\na = ")
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert float(result.stdout) == 9
    assert (tmp_path / "hybridagg/engine/core/loop.py").read_text() == "def run(): pass"


def test_cache_that_cannot_be_written_is_a_miss(folder):
    folder.write_text("a file is in the way, which stops even root")
    cache.write("entry", b"machine code")
    assert cache.read("entry") is None


def test_reader_never_sees_half_of_what_others_write(folder):
    def rewrite(number):
        cache.write("entry", bytes([number]) * 100_000)
        return len(set(cache.read("entry")))

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(rewrite, range(40))) == {1}
    assert os.listdir(folder) == ["entry"]


SCRIPT = """
import hybridagg as ha
a = ha.Aggregate("a")
a.flow({a.state("x", 0): 0.140625})
print(ha.simulate(a, until=64, compiled=True).final["x"])
"""


def test_two_processes_compile_at_once_and_a_third_survives_damage(tmp_path):
    def run(count):
        command = [sys.executable, "-c", SCRIPT]
        env = {**os.environ, "HYBRIDAGG_CACHE": str(tmp_path)}
        started = [subprocess.Popen(command, env=env, stdout=subprocess.PIPE) for _ in range(count)]
        return [float(process.communicate()[0]) for process in started]

    assert run(2) == [9, 9]
    (entry,) = tmp_path.iterdir()
    entry.write_bytes(entry.read_bytes()[:1000])
    assert run(1) == [9]
