"""Converters for the layers of neural networks, built from the tensor ops of the folder above."""
