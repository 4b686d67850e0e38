"""Redraw docs/images by running the examples and the pages: `python docs/make_images.py`."""

import contextlib
import re
import runpy
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image

DOCS = Path(__file__).resolve().parent
BLOCK = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PICTURE = re.compile(r"images/(\w+\.png)")


def main() -> None:
    plt.switch_backend("Agg")
    paths = [*DOCS.glob("*.md"), DOCS.parent / "README.md"]
    paths.remove(DOCS / "performance.md")  # the benchmarks draw its plots
    pages = [path.read_text("utf-8") for path in paths]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for example in sorted(DOCS.parent.glob("examples/*.py")):
            runpy.run_path(str(example), run_name="__main__")
            plt.close("all")
        # The pages go last, so that the tutorial shows the ball that its own code draws.
        for page in pages:
            code = "\n".join(BLOCK.findall(page))
            if any(name in code for name in PICTURE.findall(page)):
                exec(code, {"__name__": "__main__"})
                plt.close("all")
        for name in {name for page in pages for name in PICTURE.findall(page)}:
            # A palette makes the file a third of the size.
            picture = Image.open(name).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
            picture.save(DOCS / "images" / name, optimize=True)


if __name__ == "__main__":
    main()
