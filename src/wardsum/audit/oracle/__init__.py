"""What is true, and what each coalition is meant to learn of it."""
