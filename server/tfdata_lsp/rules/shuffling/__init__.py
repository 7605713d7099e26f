"""Rules about shuffling and splitting."""
