"""Turns whatever a team has into a model folder. `add.import_model` is the way in."""
