"""Runs protoc in this process, to turn .proto files into descriptors."""

import os
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.type import date_pb2

from ooctx.errors import SchemaError

_PACKAGE = Path(__file__).parent.parent
# A wheel carries the folder inside the package; a checkout has it alongside.
PROTO_ROOT = _PACKAGE / "proto" if (_PACKAGE / "proto").is_dir() else _PACKAGE.parent / "proto"
_LIBRARY = ["ooctx/options.proto", "ooctx/v1/builtins.proto"]
_stderr_lock = threading.Lock()


def compile_files(paths: Sequence[Path], include: Sequence[Path] = ()) -> list[FileDescriptorProto]:
    """The files and all that they import, imports first, less those that `library` holds."""
    for path in paths:
        if not path.is_file():
            raise SchemaError(f"There is no schema file at {path}.")
    roots = [*include, *(path.parent for path in paths)]
    compiled = _protoc([str(path.absolute()) for path in paths], roots)
    provided = {file.name for file in library()}
    return [file for file in compiled if file.name not in provided]


@cache
def library() -> list[FileDescriptorProto]:
    """The files that are part of every schema."""
    return _protoc(_LIBRARY, ())


def _protoc(inputs: Sequence[str], roots: Iterable[Path]) -> list[FileDescriptorProto]:
    from grpc_tools import protoc

    include = [
        *dict.fromkeys(str(root.absolute()) for root in roots),
        PROTO_ROOT,
        files("grpc_tools") / "_proto",
        f"google={Path(date_pb2.__file__).parent.parent}",
    ]
    with tempfile.TemporaryDirectory() as folder:
        output, complaints = Path(folder, "descriptors"), Path(folder, "complaints")
        flags = ["--include_imports", "--include_source_info", f"--descriptor_set_out={output}"]
        with _stderr_to(complaints):
            failed = protoc.main(["protoc", *(f"-I{root}" for root in include), *flags, *inputs])
        if failed:
            raise SchemaError(complaints.read_text(errors="replace").strip())
        compiled = list(FileDescriptorSet.FromString(output.read_bytes()).file)
    for file in compiled:
        if file.name.startswith("google/"):
            file.ClearField("source_code_info")
    return compiled


@contextmanager
def _stderr_to(path: Path) -> Iterator[None]:
    # protoc writes to file descriptor 2, which the whole process shares.
    with _stderr_lock, path.open("wb") as sink:
        original = os.dup(2)
        os.dup2(sink.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original, 2)
            os.close(original)
