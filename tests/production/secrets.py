"""Every secret in these tests holds one word, so that one search finds any of them."""

MARK = "hunter"

ADMIN_KEY = f"{MARK}-admin-key-0123456789"
PREVIOUS_SECRET = f"{MARK}-previous-secret"
PROXY_LOGIN = f"me:{MARK}-proxy"


def secret_request(url):
    """The fields of a request that has a secret wherever one can be, but for its body."""
    url = f"{url.replace('//', f'//me:{MARK}-password@')}?token={MARK}-query"
    return {"url": url, "headers": {"X-Token": f"{MARK}-header"}}
