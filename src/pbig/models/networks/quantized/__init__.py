"""Generators in 8-bit integers, for previews on x86 processors.

Sums of integers are exact, and everything else is done for each picture apart. So not one bit of a
picture depends on its batch mates, which rounding would magnify.
"""
