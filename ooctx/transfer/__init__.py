"""Data on its way between a store and files."""
