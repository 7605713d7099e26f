"""Rules about speed."""
