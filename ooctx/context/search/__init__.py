"""Finding entities by their words, their names and their meaning."""
