"""The same store over gRPC. `messages` and `failures` are shared with the server."""
