"""Studies that take many runs, or more than a run: they call the simulator, and it never them."""
