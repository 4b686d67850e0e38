"""Users' names in LaTeX, where none of their characters is read as markup."""

import re

# Each is written in math mode, since MathJax shows the escapes inside \text as they stand.
_SIGNS = {
    **{sign: "\\" + sign for sign in "#$%&_{}"},
    **{sign: f"{{{sign}}}" for sign in "<>|"},
    "\\": r"{\backslash}",
    "^": r"{\wedge}",
    "~": r"{\sim}",
    "⟨": r"{\langle}",
    "⟩": r"{\rangle}",
    "←": r"{\leftarrow}",
    "∈": r"{\in}",
    "∅": r"{\varnothing}",
    "ℝ": r"\mathbb{R}",
    "×": r"{\times}",
    "…": r"{\ldots}",
    "·": r"{\cdot}",
    "≥": r"{\geq}",
    "ξ": r"{\xi}",
}
_SIGN = re.compile(f"([{re.escape(''.join(_SIGNS))}])")


def visible(text: str) -> str:
    """With line breaks and other control characters spelt out."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def escape(text: str) -> str:
    runs = filter(None, _SIGN.split(visible(text)))
    return "".join(_SIGNS.get(run) or rf"\text{{{run}}}" for run in runs)
