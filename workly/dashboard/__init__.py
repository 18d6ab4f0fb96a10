"""The dashboard: one page and its static files, which talk to the public API like any other client."""

from workly.dashboard.site import Dashboard

__all__ = ["Dashboard"]
