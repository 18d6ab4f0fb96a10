"""Secrets that are stored: `vault` encrypts them under the data key, and `signers` signs with workspaces'."""
