"""What the user declares. Nothing here holds the state of a run."""
