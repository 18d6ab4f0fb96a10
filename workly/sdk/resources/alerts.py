from types import NoneType

from workly.sdk.binding import Async, Blocking, Resource, operation
from workly.sdk.choices import AlertChannelType
from workly.sdk.encoding import body, path
from workly.sdk.results import AlertChannel, AlertChannelList
from workly.sdk.transport import Steps


class AlertOperations(Resource):
    @operation
    def list(self) -> Steps[AlertChannelList]:
        """Every alert channel, oldest first."""
        return self._call(AlertChannelList, "GET", "/alert-channels")

    @operation
    def create(self, type: AlertChannelType, target: str) -> Steps[AlertChannel]:
        """Send alerts to an email address, a Slack incoming webhook or any other URL."""
        request = body({"type": type, "target": target})
        return self._call(AlertChannel, "POST", "/alert-channels", body=request, repeatable=False)

    @operation
    def delete(self, channel_id: str) -> Steps[None]:
        """Stop sending alerts to this channel."""
        return self._call(NoneType, "DELETE", path("/alert-channels/{}", channel_id))

    @operation
    def test(self, channel_id: str) -> Steps[None]:
        """Send a test alert. Raises an APIError with the code `alert_failed` if it is not taken."""
        return self._call(NoneType, "POST", path("/alert-channels/{}/test", channel_id), repeatable=False)


class Alerts(AlertOperations, Blocking):
    """`Workly.alerts`."""


class AsyncAlerts(AlertOperations, Async):
    """`AsyncWorkly.alerts`."""
