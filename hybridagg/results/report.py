"""What `verify` found."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from ..lazy import pd

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Check(NamedTuple):
    quantity: str
    exact: float | str
    simulated: float | str
    error: float
    bound: float

    @property
    def passed(self) -> bool:
        return bool(self.error <= self.bound)


@dataclass(frozen=True, repr=False)
class Report:
    """A simulation set against exact results. `basis` says how, and where the bounds come from."""

    name: str
    basis: str
    checks: list[Check]
    digits: int | None = None
    """How many are right in each quantity of a deterministic run, counted from its size."""
    until: float | None = None
    """The time up to which such a run was compared. On a chaotic model it is before the end."""

    @property
    def passed(self) -> bool:
        """Whether every check did. The report's own truth value is the same."""
        return all(check.passed for check in self.checks)

    def __bool__(self) -> bool:
        return self.passed

    @property
    def frame(self) -> pd.DataFrame:
        """A row for each `quantity`: `exact`, `simulated`, `error`, `bound` and `passed`."""
        return pd.DataFrame(self.checks).assign(passed=[check.passed for check in self.checks])

    def _verdict(self) -> str:
        failed = sum(not check.passed for check in self.checks)
        outcome = f"FAILED {failed} of" if failed else "passed all"
        digits = f" Digits right: {self.digits}." * (self.digits is not None)
        return f"{self.name!r} {outcome} {len(self.checks)} checks, {self.basis}.{digits}"

    def _shown(self) -> pd.DataFrame:
        """At most twenty rows, those that failed first."""
        frame = self.frame.sort_values("passed", kind="stable").head(20)
        return frame.assign(
            **{name: frame[name].map("{:.2g}".format) for name in ("error", "bound")}
        )

    def __repr__(self) -> str:
        table = self._shown().to_string(index=False, float_format="{:.10g}".format)
        return f"{self._verdict()}\n{table}"

    def _repr_html_(self) -> str:
        import html

        return f"<p>{html.escape(self._verdict())}</p>{self._shown().to_html(index=False)}"

    def assert_passed(self) -> None:
        """Raise AssertionError, with the table, unless every check passed."""
        __tracebackhide__ = True
        if not self.passed:
            raise AssertionError(repr(self))

    def plot(self, ax: Axes | None = None) -> Axes:
        """Each error as a fraction of its bound."""
        from .plots.report import plot_report

        return plot_report(self, ax)
