"""The read side: entities, indexes and edges at one revision."""
