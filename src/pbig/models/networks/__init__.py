"""The networks that a model folder can hold.

A generator takes noise [n, noise_dim] and labels [n, attributes], and gives square images
[n, 1 or 3, side, side] in [-1, 1]. The last values of its noise may be a condition's *code*.
A discriminator takes images, labels and that code, and gives logits [n]. In eval mode no output
depends on chance or on its batch mates.
"""
