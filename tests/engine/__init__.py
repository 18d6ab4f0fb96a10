"""The rules of the engine, each by the interleaving that it exists for."""
