"""From .proto files to entity types, Python classes and bytes."""
