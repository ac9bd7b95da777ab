"""What an output folder remembers: its manifest, models and locks, and what has been read."""
