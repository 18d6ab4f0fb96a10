"""deploy/kubernetes, as kubectl builds it under the manual's overlay."""

import shutil
import subprocess

import pytest
import yaml

from tests.deploy.support import assert_no_setting_is_misspelt, documented, shutdown_seconds
from tests.harness import ROOT, Api, Endpoint, free_port, require

ROLES = ["api", "dispatcher"]


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    """Runs a program in a copy of deploy/. Its cluster is an endpoint of ours, and never the user's."""
    folder = tmp_path_factory.mktemp("deploy")
    shutil.copytree(ROOT / "deploy" / "kubernetes", folder / "kubernetes")
    (folder / "production").mkdir()
    (folder / "production" / "kustomization.yaml").write_text(documented("yaml", "# deploy/production"))

    def call(program, *arguments, stdin=None):
        command = [require(program), *arguments]
        env = {"HOME": folder, "KUBERNETES_MASTER": cluster.origin}
        result = subprocess.run(command, input=stdin, cwd=folder, env=env, capture_output=True, text=True)
        assert (result.returncode, result.stderr) == (0, "")
        return list(yaml.safe_load_all(result.stdout))

    with Endpoint(404) as cluster:
        yield call


@pytest.fixture(scope="module")
def objects(kubectl):
    return kubectl("kubectl", "kustomize", "production")


def of_kind(objects, kind):
    return [each for each in objects if each["kind"] == kind]


def pod_of(objects, role):
    [deployment] = [d for d in of_kind(objects, "Deployment") if d["metadata"]["name"] == f"workly-{role}"]
    return deployment["spec"]["template"]


def container_of(objects, role):
    [container] = pod_of(objects, role)["spec"]["containers"]
    return container


def settings_of(objects, role):
    name = container_of(objects, role)["envFrom"][0]["configMapRef"]["name"]
    [config_map] = [each for each in of_kind(objects, "ConfigMap") if each["metadata"]["name"] == name]
    return config_map["data"]


def roles_selected_by(objects, labels):
    return [role for role in ROLES if labels.items() <= pod_of(objects, role)["metadata"]["labels"].items()]


def leaves(value, path=()):
    if isinstance(value, dict | list):
        children = value.items() if isinstance(value, dict) else enumerate(value)
        return {leaf for key, child in children for leaf in leaves(child, (*path, key))}
    return {(path, value)}


def test_every_field_is_one_that_kubernetes_knows(kubectl, objects):
    """Converting reads each object into its type, which refuses a wrong value and drops an unknown key."""
    converted = kubectl("kubectl-convert", "--local", "-f", "-", stdin=yaml.safe_dump_all(objects))
    typed = [each for document in converted for each in document.get("items", [document])]
    assert leaves(objects) - leaves(typed) == set()


def test_the_service_and_the_budgets_select_the_right_pods(objects):
    [service] = of_kind(objects, "Service")
    assert roles_selected_by(objects, service["spec"]["selector"]) == ["api"]
    assert [port["targetPort"] for port in service["spec"]["ports"]] == ["http"]
    for kind in ("Deployment", "PodDisruptionBudget"):
        selectors = [each["spec"]["selector"]["matchLabels"] for each in of_kind(objects, kind)]
        assert [roles_selected_by(objects, labels) for labels in selectors] == [["api"], ["dispatcher"]]


@pytest.mark.parametrize("role", ROLES)
def test_a_pod_is_sized_confined_and_given_time_to_stop(objects, role):
    pod, container = pod_of(objects, role)["spec"], container_of(objects, role)
    assert container["image"] != "workly", "the overlay's image was not applied"
    assert container["resources"]["requests"].keys() == {"cpu", "memory"}
    assert pod["securityContext"]["runAsNonRoot"]
    assert container["securityContext"]["readOnlyRootFilesystem"]
    assert [mount["mountPath"] for mount in container["volumeMounts"]] == ["/tmp"]
    pause = int(container["lifecycle"]["preStop"]["exec"]["command"][1]) if role == "api" else 0
    assert pod["terminationGracePeriodSeconds"] > pause + shutdown_seconds(settings_of(objects, role))


def test_the_two_roles_pass_their_probes_and_deliver_together(
    objects, start_server, database_url, redis_server, hook
):
    secret = {
        "WORKLY_API_KEY": "the-admin-key-0123456789abcdef",
        "WORKLY_DATABASE_URL": database_url,
        "WORKLY_REDIS_URL": redis_server.url,
    }
    servers = {}
    for role in ROLES:  # Together, on an empty database, as the first `kubectl apply` starts them.
        env = settings_of(objects, role) | secret
        ports = {port["name"]: port["containerPort"] for port in container_of(objects, role)["ports"]}
        assert ports == {"http": 7337, "metrics": int(env["WORKLY_METRICS_PORT"])}
        env["WORKLY_METRICS_PORT"] = free_port()
        servers[role] = start_server(*container_of(objects, role)["args"], wait=False, **env)

    for role, server in servers.items():
        server.wait_ready()
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            request = container_of(objects, role)[probe]["httpGet"]
            assert (request["port"], Api(server.url).get(request["path"]).status) == ("http", 200)
        assert Api(f"http://127.0.0.1:{server.env['WORKLY_METRICS_PORT']}").get("/metrics").status == 200
        assert_no_setting_is_misspelt(server)
    servers["api"].api.deliver("first", hook.url)
    assert hook.count() == 1
