"""The `workly` command and workly.yaml."""
