"""Private ways to add vectors of integers. They know nothing of what the integers mean."""
