"""Radau IIA with five stages, as matrices that act on the lanes of one state.

In time, the lanes are the five nodes and then three probes. For Newton's equations the nodes are
changed to the eigenvectors of the method's matrix. The lanes are then four complex numbers: one for
each of two conjugate pairs, and two that hold the real eigenvector and the probes, whose matrix is
real. A matrix is stored by columns, as `hardware.mix` takes it.
"""

from __future__ import annotations

import numpy as np
from numpy.polynomial import legendre

from ....conventions import STAGES
from ....hardware import LANES

PROBES = (0.02, 0.43, 0.73)
"""Where in a step the defect is taken: near its start, and in the widest gaps between nodes."""
END = REAL = STAGES - 1
"""The lanes of the step's end, and of the real eigenvector."""
EARLY = STAGES
"""The lane of the first probe."""

# With NumPy 2.5 the roots have a complex type, though they are real.
_nodes = (legendre.legroots([0] * (STAGES - 1) + [-1, 1]).real + 1) / 2
_nodes[END] = 1.0
POINTS = np.array([*_nodes, *PROBES])
IS_NODE = np.where(np.arange(LANES) < STAGES, 1.0, 0.0)

_powers = np.arange(1, STAGES + 1)
_to_powers = np.linalg.inv(_nodes[:, None] ** _powers)
_to_points = POINTS[:, None] ** _powers @ _to_powers
_to_points[:STAGES] = np.eye(STAGES)
_to_slopes = _powers * POINTS[:, None] ** (_powers - 1) @ _to_powers
_values, _vectors = np.linalg.eig(_to_slopes[:STAGES])
_real, *_pairs = np.argsort(_values.imag)[STAGES // 2 :]
_basis = np.array(
    [
        *(x for k in _pairs for x in (_vectors[:, k].real, -_vectors[:, k].imag)),
        _vectors[:, _real].real,
    ]
).T

# At a probe, only the part of the defect counts that solving for the nodes will not take away.
_to_eigen = np.eye(LANES)
_to_eigen[:STAGES, :STAGES] = np.linalg.inv(_basis)
_to_eigen[STAGES:, :STAGES] = -_to_slopes[STAGES:] @ np.linalg.inv(_to_slopes[:STAGES])

TO_POWERS = np.pad(_to_powers, ((0, LANES - STAGES), (0, 0))).T.copy()
TO_SLOPES, TO_EIGEN, FROM_EIGEN = (x.T.copy() for x in (_to_slopes, _to_eigen, _to_points @ _basis))
GAMMA = float(_values[_real].real)
EIGENVALUES = np.array([*_values[_pairs], GAMMA, GAMMA]).view(float)
