"""The rewrites that turn aggregates into a form. `lowering.lower` shows their order."""
