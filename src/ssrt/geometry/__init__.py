"""What two views say about each other: matches, alignment, colour and packing. It needs only NumPy."""
