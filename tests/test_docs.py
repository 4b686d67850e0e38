"""The Python blocks of the README and of each page of the docs run, in order."""

import pydoc
import re
from pathlib import Path

import pytest

import hybridagg as ha

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_python_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    blocks = list(BLOCK.finditer(text))
    assert len(blocks) == text.count("```python"), "a block is indented or left open"
    for block in blocks:
        # The blank lines make a traceback point at the page's own line.
        padding = "\n" * text.count("\n", 0, block.start(1))
        exec(compile(padding + block[1], str(page), "exec"), namespace)


@pytest.mark.parametrize("options", [ha.Options, ha.EventOptions])
def test_help_explains_each_option(options):
    text = pydoc.render_doc(options, renderer=pydoc.plaintext)
    explained = re.findall(r"^ \|  (\w+)\n \|      \S", text, re.MULTILINE)
    assert set(explained) >= set(options.__annotations__)


def test_readme_links_to_every_page():
    linked = re.findall(r"\(docs/([\w-]+\.md)", PAGES[0].read_text(encoding="utf-8"))
    assert set(linked) == {page.name for page in PAGES[1:]}
