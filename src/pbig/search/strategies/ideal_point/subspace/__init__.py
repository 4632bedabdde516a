"""`ideal-point` where no embedding can be learned ahead: a diffusion model, or a huge latent."""
