"""Workly as a user installs it, away from the checkout."""
