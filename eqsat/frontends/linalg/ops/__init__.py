"""Readers for the ops of the linalg and tensor dialects. Each file ends in its `READERS` table."""
