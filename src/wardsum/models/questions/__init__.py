"""The questions that a program may ask about sums over patients."""
