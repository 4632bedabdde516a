"""What `projection` compares pictures by. All of it is learned from a model's own samples."""
