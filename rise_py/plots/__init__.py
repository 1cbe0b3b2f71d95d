"""Figures. This package takes plain arrays and is the only importer of matplotlib."""
