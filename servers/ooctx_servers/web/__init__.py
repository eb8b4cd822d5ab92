"""The inspector: a read-only page that shows what a store holds."""

from ooctx_servers.web.server import Inspector

__all__ = ["Inspector"]
