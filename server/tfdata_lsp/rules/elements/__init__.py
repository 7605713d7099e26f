"""Rules about mapped functions and elements."""
