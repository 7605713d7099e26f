"""Rules about caching, repeating and iterating."""
