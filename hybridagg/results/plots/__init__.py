"""Pictures of results. Nothing imports these modules, or Matplotlib, until a plot is asked for."""
