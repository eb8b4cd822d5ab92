"""Roles: a narrowed snapshot for reads, and a check on changes for writes."""
