"""Durable storage behind one narrow interface, on Redis or SQLite."""
