"""Gives each known member of a population a leaf, so that results treat it as any instance."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..engine.core.populations import HEAD
from ..engine.recording import Matrix, Recording
from ..errors import unknown
from ..lazy import pd
from ..program.catalog import Catalog
from ..structure.levels import Indices, Roster
from .event_log import not_recorded
from .values import Snapshot


class Census:
    """`tables` are by population: a row for each member, as `core.populations` writes them."""

    def __init__(self, catalog: Catalog, tables: list[Matrix]) -> None:
        self.tables, prototypes = tables, np.array([*catalog.level.populations])
        self.kinds: list[int] = catalog.kind_of[catalog.aggregate_of[prototypes]].tolist()
        heads = np.concatenate([table[:, :HEAD] for table in tables])
        leaves = prototypes.repeat([len(table) for table in tables])
        self.origins = catalog.aggregate_of[leaves]
        self.labels, ids, *lives = heads.T
        kind_of, row_of = catalog.kind_of[self.origins], np.zeros(len(leaves), np.int64)
        for kind in self.kinds:
            own = kind_of == kind
            row_of[own] = np.sum(catalog.kind_of == kind) + np.arange(own.sum())
        self.size = len(catalog.kind_of)
        self.catalog = replace(
            catalog,
            level=replace(catalog.level, roster=Roster(leaves, ids.astype(np.int64), *lives)),
            layout_of=np.append(catalog.layout_of, catalog.layout_of[leaves]),
            aggregate_of=np.append(catalog.aggregate_of, self.size + np.arange(len(leaves))),
            kind_of=np.append(catalog.kind_of, kind_of),
            row_of=np.append(catalog.row_of, row_of),
        )

    def snapshot(self, static: Snapshot) -> Snapshot:
        cells, memories = list(static.cells), {}
        for kind, table in zip(self.kinds, self.tables, strict=True):
            cells[kind] = np.concatenate([cells[kind], table[:, HEAD:][:, : cells[kind].shape[1]]])
        living = np.flatnonzero(np.isnan(self.catalog.level.roster.removed))
        living = living if static.memories else living[:0]
        leaves = (static.catalog.level.n_leaves + living).tolist()
        leaf_of: dict[int, int] = dict(zip(-self.labels[living], leaves, strict=True))
        for (owner, name), value in static.memories.items():  # a member's is by minus its label
            if owner >= 0 or owner in leaf_of:
                memories[leaf_of.get(owner, owner), name] = value
        return static._replace(catalog=self.catalog, cells=cells, memories=memories)

    def counts(self, static: list[Indices]) -> list[Indices]:
        counts = list(static)
        for kind, table in zip(self.kinds, self.tables, strict=True):
            own = table[:, table.shape[1] - counts[kind].shape[1] :]
            counts[kind] = np.concatenate([counts[kind], own.astype(np.int64)])
        return counts

    def recording(self, static: Recording) -> Recording:
        kept, order = static.kept, np.argsort(self.labels)
        # A member whose start has failed is in no table. Its label is the last.
        numbers = np.append(self.size + order, 0)

        def renumbered(log: Matrix) -> Matrix:
            log, rows = log.copy(), log[:, 2] >= self.size
            log[rows, 2] = numbers[self.labels[order].searchsorted(log[rows, 2])]
            return log

        return replace(
            static,
            kept=kept._replace(
                traced=np.append(kept.traced, kept.traced[self.origins]),
                logged=np.append(kept.logged, kept.logged[self.origins]),
            ),
            counts=self.counts(static.counts),
            traces=[renumbered(x) if k in self.kinds else x for k, x in enumerate(static.traces)],
            events=renumbered(static.events),
        )


def member_table(catalog: Catalog, recording: Recording, path: str) -> pd.DataFrame:
    level = catalog.level
    known = {level.leaf_path(leaf): leaf for leaf in level.populations}
    if (leaf := known.get(path.removesuffix("[*]"))) is None:
        raise unknown("population", path, known, repr(level.name))
    if not (recording.kept.traced | recording.kept.logged)[catalog.aggregate_of[leaf]]:
        raise not_recorded(f"the members of {path!r}")
    own = Roster(*(column[level.roster.prototypes == leaf] for column in level.roster))
    columns = {"created": own.created, "removed": own.removed}
    return pd.DataFrame(
        columns | {"parent": pd.array(own.parents.tolist(), "Int64")}, pd.Index(own.ids, name="id")
    )
