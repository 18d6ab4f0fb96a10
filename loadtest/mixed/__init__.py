"""A mixed load from Locust. Only `local.py` runs outside Locust's own environment."""
