from pathlib import Path

import pytest

import ooctx


@pytest.fixture(scope="module")
def every():
    """The schema with all of proto3. Shared, so tests must not extend it."""
    return ooctx.load(Path(__file__).with_name("everything.proto"))
