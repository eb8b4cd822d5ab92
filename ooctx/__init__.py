"""An object-oriented context graph engine for agents."""
