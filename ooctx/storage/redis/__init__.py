"""The backend for Redis and Redis Cluster."""
