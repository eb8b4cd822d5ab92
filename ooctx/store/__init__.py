"""ContextStore: the verbs that every door offers."""
