"""What each role does in a study."""
