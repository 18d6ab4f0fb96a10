"""The outbound layer on its own, against servers on loopback."""
