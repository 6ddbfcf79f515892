"""What a party must remember across restarts, in SQLite."""
