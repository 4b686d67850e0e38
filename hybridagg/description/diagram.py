"""A picture, written in DOT and laid out by Graphviz, and the look that all of them share."""

from __future__ import annotations

import html
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from ..errors import ModelError
from ..model.latex import visible

FORMATS = ("svg", "png", "pdf", "jpg", "jpeg", "gif", "eps", "ps", "dot", "gv")
INK, FAINT, LINK, DELAY = "#2f3b4a", "#66727f", "#1769c2", "#b3560b"
HEAD, ENVIRONMENT, LEVELS = "#dbe7f5", "#e4e4e4", ("#f6f8fa", "#eaeff4")
STYLE = f"""
graph [rankdir=LR, nodesep=0.4, ranksep=0.55, pad=0.2, fontname=Helvetica, fontsize=12];
node [shape=plain, fontname=Helvetica, fontsize=11, fontcolor="{INK}", color="{INK}"];
edge [fontname=Helvetica, fontsize=10, arrowsize=0.7, color="{INK}", fontcolor="{FAINT}"];
"""


@dataclass(frozen=True, repr=False)
class Diagram:
    """The picture of a model. A notebook shows it, and `source` is its text in DOT.

    >>> import hybridagg as ha
    >>> shop = ha.Scheme("shop")
    >>> _ = shop.add_many(ha.parts.server(1), 1000, "till")
    >>> shop.draw().render("svg").count(b'class="node"')
    1
    """

    name: str
    source: str

    def __repr__(self) -> str:
        return f"<Diagram of {self.name!r}>"

    def render(self, format: str) -> bytes:
        """The contents of a file in that format, such as "svg" or "png"."""
        if format not in FORMATS:
            raise ModelError(
                f"a diagram cannot be written as {format!r}. "
                f"End the name of the file in one of .{', .'.join(FORMATS)}."
            )
        if format in ("dot", "gv"):
            return self.source.encode()
        import pygraphviz

        graph = pygraphviz.AGraph(string=self.source)
        if format in ("png", "jpg", "jpeg", "gif"):
            graph.graph_attr["dpi"] = 144
        return graph.draw(format=format, prog="dot")

    def save(self, file: str | PathLike[str]) -> None:
        """Write it in the format of the file's extension."""
        path = Path(file)
        path.write_bytes(self.render(path.suffix.removeprefix(".").lower()))

    def _repr_svg_(self) -> str:
        return self.render("svg").decode()


def drawn(name: str, source: str, file: str | PathLike[str] | None) -> Diagram:
    diagram = Diagram(name, source)
    if file is not None:
        diagram.save(file)
    return diagram


def escaped(name: str) -> str:
    # Even in an HTML label, Graphviz reads \N and its like as the names of things.
    return html.escape(visible(name)).replace("\\", "\\\\")
