"""Learning a model's perceptual embedding: the features of its pictures, and the fit."""
