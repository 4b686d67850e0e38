"""Writes a form as Python source. No other package makes or reads such text."""
