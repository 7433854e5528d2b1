"""Run what the proof predicts: on an input that triggers a fault, or on the user's own data."""
