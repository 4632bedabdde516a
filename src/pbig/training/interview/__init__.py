"""Trains the policy that chooses an interview's questions, on simulated dialogues."""
