"""Clients for workspaces, on a server where every caller is root."""

import pytest

from tests.harness import Api, unique_name


class InWorkspace(Api):
    def __init__(self, url, name, key=None):
        super().__init__(url, key)
        self.name, self.path = name, f"/v1/workspaces/{name}"
        self._credentials["Workly-Workspace"] = name

    def secret(self):
        return self.get("/v1/signing-secret").expect(200)["secret"]

    def rotate(self, **body):
        return self.post("/v1/signing-secret:rotate", body or None).expect(200)["secret"]

    def add_webhook(self, url):
        channel = self.post("/v1/alert-channels", {"type": "webhook", "target": url}).expect(201)
        return channel | {"path": f"/v1/alert-channels/{channel['id']}"}


def make_workspace(api, name=None, **settings):
    workspace = InWorkspace(api.url, name or unique_name())
    api.put(workspace.path, settings).expect(201)
    return workspace


@pytest.fixture
def new_workspace(api):
    made = []

    def make(name=None, **settings):
        made.append(make_workspace(api, name, **settings))
        return made[-1]

    yield make
    for workspace in made:
        api.delete(workspace.path)
