"""Reads captions, and learns from them to suggest descriptions."""
