import builtins
from types import NoneType

from workly.sdk.binding import Async, Blocking, Resource, operation
from workly.sdk.choices import Role
from workly.sdk.encoding import body, path
from workly.sdk.results import APIKey
from workly.sdk.transport import Steps


class APIKeyOperations(Resource):
    @operation
    def list(self) -> Steps[builtins.list[APIKey]]:
        """Every key made with `create`, without its secret part."""
        return self._call(list[APIKey], "GET", "/api-keys", under="api_keys")

    @operation
    def create(self, name: str, *, role: Role, queues: builtins.list[str] | None = None) -> Steps[APIKey]:
        """Make a key. Only this result holds its `key`.

        `queues` limits an `enqueue` or `app` key to those names. One that ends in `*` is a prefix.
        """
        request = body({"name": name, "role": role, "queues": queues})
        return self._call(APIKey, "POST", "/api-keys", body=request, repeatable=False)

    @operation
    def delete(self, key_id: str) -> Steps[None]:
        """Revoke a key."""
        return self._call(NoneType, "DELETE", path("/api-keys/{}", key_id))


class APIKeys(APIKeyOperations, Blocking):
    """`Workly.api_keys`."""


class AsyncAPIKeys(APIKeyOperations, Async):
    """`AsyncWorkly.api_keys`."""
