"""Our clients and server, crossed with those of the reference."""
