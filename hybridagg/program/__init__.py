"""A model lowered: levels flattened, triggers turned into rules, and source generated."""
