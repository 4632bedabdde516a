"""The files that all processes share, in a folder or on object storage."""
