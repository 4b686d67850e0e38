"""Print pip constraints that pin each dependency to its lower bound in pyproject.toml."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())["project"]
for requirement in project["dependencies"]:
    name, bound = requirement.split(">=")
    print(f"{name}=={bound}")
