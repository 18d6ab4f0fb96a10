"""The image, the Compose file and the Kubernetes base, as far as they run with no container engine."""
