"""The OpenAPI document, and the manual of the API."""
