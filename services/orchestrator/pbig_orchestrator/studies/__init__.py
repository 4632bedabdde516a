"""Crowd studies: their records, their participants' way through them, and what they yield."""
