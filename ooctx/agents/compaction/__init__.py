"""Shortens a conversation in OpenAI's chat format, and keeps it valid."""

from ooctx.agents.compaction.compactor import Summarizer, compact

__all__ = ["Summarizer", "compact"]
