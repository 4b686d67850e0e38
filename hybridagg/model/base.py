"""What aggregates and schemes have in common: a name, and names inside them."""

from __future__ import annotations

from ..errors import ModelError
from .paths import check_name
from .symbols import Owner


class Model:
    """An aggregate or a scheme."""

    def __init__(self, name: str) -> None:
        check_name(name, "a model")
        self.name = name
        self.owner = Owner.new(name)
        self.names: dict[str, str] = {}
        self.revision = 0
        """Grows with each declaration, so that a model lowered before it is not used again."""

    def _claim(self, name: str, what: str) -> None:
        check_name(name, f"the {what}")
        if name in self.names:
            raise ModelError(
                f"{self.name!r} already uses the name {name!r} for its {self.names[name]}. "
                f"Give the new {what} another name."
            )
        self.names[name] = what
        self.revision += 1
