"""Runs the library's studies against the store: joining, leaving and shared searches."""
