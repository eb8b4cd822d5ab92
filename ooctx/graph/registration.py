"""The schema as the store keeps it: a versioned record, written by a commit like any other."""

import base64
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet

from ooctx.storage.backend import Backend, Version

SCHEMA_TOKEN = "ctx.schema:current"


@dataclass(frozen=True)
class Registration:
    version: int = 0  # 0 while the store has no schema
    files: Sequence[FileDescriptorProto] = ()
    behaviour: frozenset[str] = frozenset()  # the prefixes of the types with hooks or actions

    @classmethod
    def read(cls, backend: Backend, revision: int) -> Self:
        for stored in backend.read([SCHEMA_TOKEN], revision):
            saved = json.loads(stored.data or b"")
            files = FileDescriptorSet.FromString(base64.b64decode(saved["files"])).file
            return cls(stored.version, list(files), frozenset(saved["behaviour"]))
        return cls()

    def stored(self) -> Version:
        files = base64.b64encode(FileDescriptorSet(file=self.files).SerializeToString()).decode()
        data = json.dumps({"files": files, "behaviour": sorted(self.behaviour)}).encode()
        return Version(SCHEMA_TOKEN, self.version, 0, 0, None, "", data)
