"""Conventions that every layer shares: options, points, failures, reports and compilation."""
