"""Diffusion and flow models, run by the diffusers library's own pipelines."""
