"""Turns a store under a role into tools for a model. It translates, and the engine decides."""
