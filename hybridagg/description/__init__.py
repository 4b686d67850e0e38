"""A model as mathematics: its tuple, its table of R, its one-level equivalent and its diagram."""
