"""The dashboard, used in Chromium as a person would use it."""
