"""Runs the library's rules and flows against the repository and the reward service."""
