"""What it costs to remember finished tasks, to forget them, and to bring them over from format 1."""
