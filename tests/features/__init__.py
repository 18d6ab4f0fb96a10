"""What the conformance tests leave out, black-box: on `dev`, and on two replicas of `serve`."""
