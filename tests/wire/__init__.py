"""What requests may look like, and how replies are spelled."""
