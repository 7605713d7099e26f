"""Files and notebooks as parsed blocks, with their comments and positions."""
