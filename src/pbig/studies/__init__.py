"""Crowd studies: their specs, each participant's way through one, and what they yield."""
