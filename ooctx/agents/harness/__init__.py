"""Runs a model on a store's tools, within a budget, with a record that outlives the process."""
