"""Generators in 8-bit integers, for previews on x86 processors.

Sums of integers are exact, so a picture doesn't depend on its batch mates. Small linear layers run
in float64: in float32 their last bits depend on the batch's size, and rounding would magnify that.
"""
