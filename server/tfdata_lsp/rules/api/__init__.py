"""Rules about names, arguments and comments."""
