"""Everything that leaves the server: requests to endpoints, their signatures, and alerts."""
