"""Reflection, which shows a caller the services and the schema of its own namespace."""

from collections.abc import AsyncIterator
from typing import Any

from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.rpc import error_details_pb2
from grpc_health.v1 import health, health_pb2
from grpc_reflection.v1alpha import reflection, reflection_pb2

from ooctx.client.messages import SERVICE, Method
from ooctx.schema import compiler
from ooctx.schema.schema import Schema

SERVICE_NAME: str = reflection.SERVICE_NAME
METHOD = Method(
    "ServerReflectionInfo",
    reflection_pb2.ServerReflectionRequest,
    reflection_pb2.ServerReflectionResponse,
    streams_in=True,
    streams_out=True,
)


class Reflector:
    def __init__(self, schema: Schema) -> None:
        names = (SERVICE.full_name, health.SERVICE_NAME, SERVICE_NAME)
        self._servicer = reflection.aio.ReflectionServicer(names, _descriptors(schema))

    async def answers(self, requests: AsyncIterator[Any]) -> AsyncIterator[bytes]:
        async for response in self._servicer.ServerReflectionInfo(requests, None):
            yield response.SerializeToString()


def _descriptors(schema: Schema) -> DescriptorPool:
    files = {file.name: file for file in (*compiler.library(), *schema.files)}

    def add(file: Any) -> None:
        if file.name not in files:
            for dependency in file.dependencies:
                add(dependency)
            files[file.name] = FileDescriptorProto.FromString(file.serialized_pb)

    for module in (health_pb2, reflection_pb2, error_details_pb2):
        add(module.DESCRIPTOR)
    add(SERVICE.file)
    pool = DescriptorPool()
    for file in files.values():
        pool.Add(file)
    return pool
