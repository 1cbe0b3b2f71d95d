"""Gaussian-process emulators."""
