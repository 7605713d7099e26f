"""Project settings and the user's library versions."""
