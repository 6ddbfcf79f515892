"""What a run left behind: its messages, and what each coalition can make of them."""
