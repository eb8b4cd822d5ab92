"""Where bytes are kept: the Backend protocol and its implementations."""
