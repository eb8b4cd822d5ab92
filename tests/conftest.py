"""Fixtures that every test can use, and the rule that CI skips nothing that it could run."""

import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

import ooctx
from ooctx.entry import schema_from
from ooctx.schema.compiler import compile_files

pytest_plugins = [
    "tests.doors",
    "tests.datasets",
    "tests.databases",
    "tests.proxies",
    "tests.vocabulary",
]

SHOP = Path(__file__).parents[1] / "docs/examples/shop.proto"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def compiled_shop():
    return compile_files([SHOP])


@pytest.fixture
def schema(compiled_shop):
    """A fresh copy of the shop schema, which the test may extend."""
    return schema_from(compiled_shop)


@pytest.fixture
def load_text(tmp_path):
    """Loads a schema from the text that follows its syntax line and its import of the options."""

    def load(text, name="test.proto"):
        path = tmp_path / name
        path.write_text(f'syntax = "proto3"; import "ooctx/options.proto";\n{text}', "utf-8")
        return ooctx.load(path)

    return load


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks every library that any test imports
    gc.set_threshold(*gc.get_threshold()[:2], 2**30)


@pytest.fixture(scope="module", autouse=True)
def full_collections_between_files():
    """Late in a run, one takes seconds, which would count against a query's time limit."""
    yield
    gc.collect()


def may_skip(item, report):
    lacks_data = not os.environ.get("OOCTX_DATASETS") and "OOCTX_DATASETS" in str(report.longrepr)
    return lacks_data or item.get_closest_marker("opt_in")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and os.environ.get("CI") and not may_skip(item, report):
        report.outcome, report.longrepr = "failed", f"CI skips nothing: {report.longrepr}"
    return report
