"""Upgrading databases that the first release wrote."""
