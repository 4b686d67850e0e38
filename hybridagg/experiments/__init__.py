"""What takes many runs, or runs with derivatives. Each group starts with its public modules.

- `replication`, `bifurcations`, `splitting` and `steady` make studies. `workers` shares out the
  batches of a `job`, whose `columns` a `tally` gathers.
- `verification` judges a deterministic run by `comparison`, and a random one by `statistical`.
- `sensitivities`, `orbits` and `exponents` read the derivatives of runs.
- `fitting` reads its `observations` and `subjects`, and has `search` minimise a `misfit`.
"""
