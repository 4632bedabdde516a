"""The generator service: latents in, images and discriminator scores out."""
