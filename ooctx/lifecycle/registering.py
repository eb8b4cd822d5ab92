"""Applies a schema to a store."""

from collections.abc import Sequence

from google.protobuf.descriptor_pb2 import FileDescriptorProto

from ooctx.errors import SchemaError
from ooctx.graph.registration import SCHEMA_TOKEN, Registration
from ooctx.graph.timeline import Timeline
from ooctx.storage.backend import Proposal


def register(timeline: Timeline, actor: str) -> None:
    """Make sure that the store holds the timeline's schema, and knows of its behaviour."""
    schema = timeline.schema
    own = {t.prefix for t in schema.types.values() if not t.built_in and schema.has_behaviour(t)}
    while True:
        base = timeline.present()
        current = base.registration
        if current.version and _definitions(current.files) != _definitions(schema.files):
            raise SchemaError("The store holds another schema. Open it with that one, or none.")
        if current.version and own <= current.behaviour:
            return
        wanted = Registration(current.version + 1, schema.files, current.behaviour | own)
        proposal = Proposal(base.head, base.time, actor, "Apply the schema")
        proposal.writes, proposal.versions = [wanted.stored()], {SCHEMA_TOKEN: current.version}
        timeline.backend.commit([proposal])


def _definitions(files: Sequence[FileDescriptorProto]) -> dict[str, bytes]:
    """What the files declare, without their names or comments."""
    return {
        f"{file.package}.{each.name}": each.SerializeToString(deterministic=True)
        for file in files
        for declared in (file.message_type, file.enum_type)
        for each in declared
    }
