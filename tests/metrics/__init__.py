"""Metrics, and the alert rules and dashboard that read them."""
