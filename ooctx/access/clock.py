"""A row rule may read the clock, so a role must not be able to set it."""

from ooctx.graph.stored import StoredSnapshot
from ooctx.graph.timeline import Timeline


def as_it_really_was(timeline: Timeline, past: StoredSnapshot) -> StoredSnapshot:
    """The same revision, at the nearest time when it was the newest."""
    if past.time == past.commit_time:
        return past
    present = timeline.present()
    newest = past.revision == present.revision
    end = present.time if newest else timeline._time_of(past.revision + 1)
    return timeline.at(past.revision, max(min(past.time, end), past.commit_time))
