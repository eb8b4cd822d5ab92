"""What an agent is given: search, shared memory, packs and deltas."""
