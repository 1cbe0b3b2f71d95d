"""Hierarchical emulation of a simulator that extends a simpler one (Oxlade 2012)."""
