"""Facts about TFDS datasets: the bundled index, the user's data dirs, name and split grammar."""
