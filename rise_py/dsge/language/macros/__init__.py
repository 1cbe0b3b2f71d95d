"""The macro processors of both languages."""
