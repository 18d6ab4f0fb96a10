"""Random histories of the whole engine, checked against its promises."""
