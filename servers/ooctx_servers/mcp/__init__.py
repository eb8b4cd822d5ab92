"""A store's tools over the Model Context Protocol."""

from ooctx_servers.mcp.http import HttpServer
from ooctx_servers.mcp.server import mcp_server, serve_stdio

__all__ = ["HttpServer", "mcp_server", "serve_stdio"]
