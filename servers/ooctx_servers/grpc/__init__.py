"""The gRPC door. `rpc` wraps every call, and `callers` decides what each may reach."""

from ooctx_servers.grpc.server import Server

__all__ = ["Server"]
