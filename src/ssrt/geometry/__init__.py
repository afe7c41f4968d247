"""What two views say about each other, in NumPy alone: matches, alignment, colour and packing."""
