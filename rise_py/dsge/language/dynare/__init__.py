"""Dynare's language."""
