"""What a model is made of, as arrays: its levels, routes, overrides and the x-message."""
