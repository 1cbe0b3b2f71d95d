"""Compiled inner loops of the surrogates. Importing a module here compiles it, or loads it from the cache."""
