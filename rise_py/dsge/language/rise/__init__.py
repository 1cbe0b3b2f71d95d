"""RISE's language."""
