"""The one form that every aggregate is lowered to, and its typed leaves and actions."""
