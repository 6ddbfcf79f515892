"""What a cloud can open to a researcher: the whole table, unnamed curves, or rounded weights."""
