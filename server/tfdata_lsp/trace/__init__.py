"""Runs a user's pipeline in their own interpreter and reports what it measured."""
