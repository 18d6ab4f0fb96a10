"""The methods of each `client.<resource>`, defined once for both clients."""
