from workly.sdk.binding import Async, Blocking, Resource, operation
from workly.sdk.encoding import body
from workly.sdk.transport import Steps


class SigningSecretOperations(Resource):
    @operation
    def get(self) -> Steps[str]:
        """The secret that signs this workspace's deliveries. In `default`, this raises ConflictError."""
        return self._call(str, "GET", "/signing-secret", under="secret")

    @operation
    def rotate(self, *, overlap_seconds: float | None = None) -> Steps[str]:
        """Make a new secret and return it. The old one also signs for `overlap_seconds` (a day)."""
        request = body({"overlap_seconds": overlap_seconds})
        # A second rotation would retire the secret that the receivers still have.
        return self._call(
            str, "POST", "/signing-secret:rotate", body=request, repeatable=False, under="secret"
        )


class SigningSecret(SigningSecretOperations, Blocking):
    """`Workly.signing_secret`."""


class AsyncSigningSecret(SigningSecretOperations, Async):
    """`AsyncWorkly.signing_secret`."""
