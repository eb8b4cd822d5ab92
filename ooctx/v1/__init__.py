"""Generated from proto/ooctx/v1 by `make protos`."""
