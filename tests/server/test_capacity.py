import math
import os
import resource

import pytest

from workly.server import capacity

V1 = "4:memory:/other\n3:cpu,cpuacct:/docker/abc\n0::/\n"


@pytest.mark.parametrize(
    ("membership", "files", "cpus"),
    [
        pytest.param("0::/\n", {"cpu.max": "50000 100000\n"}, 0.5, id="a container"),
        pytest.param("0::/\n", {"cpu.max": "max 100000\n"}, math.inf, id="no limit"),
        pytest.param(
            "0::/pods/app\n",
            {"pods/cpu.max": "300000 100000\n", "pods/app/cpu.max": "800000 100000\n"},
            3,
            id="a parent's tighter limit",
        ),
        pytest.param(
            V1, {"cpu/cpu.cfs_quota_us": "250000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 2.5, id="version 1"
        ),
        pytest.param(
            V1,
            {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"},
            math.inf,
            id="version 1 with no limit",
        ),
        pytest.param(None, {}, math.inf, id="not Linux"),
    ],
)
def test_cpu_quota(tmp_path, membership, files, cpus):
    texts = {"proc/self/cgroup": membership} | {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in texts.items():
        if text:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    assert capacity.cpu_quota(tmp_path) == cpus


@pytest.mark.parametrize(
    ("cores", "quota", "role", "processes"),
    [
        (1, math.inf, "all", 1),
        (2, math.inf, "all", 1),
        (2, math.inf, "api", 1),
        (4, math.inf, "all", 2),
        (4, math.inf, "api", 4),
        (64, math.inf, "all", 4),
        (64, 0.5, "all", 1),
        (64, 2.5, "api", 3),
    ],
)
def test_processes_fit_the_limit_and_not_the_host(settings_of, monkeypatch, cores, quota, role, processes):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(cores), raising=False)
    monkeypatch.setattr(capacity, "cpu_quota", lambda: quota)

    settings = settings_of(WORKLY_ROLE=role, WORKLY_REDIS_URL="redis://cache")

    assert settings.api_processes == settings.dispatcher_processes == processes


@pytest.mark.parametrize(
    ("limits", "soft_after", "in_flight"),
    [
        ((1024, 524_288), 524_288, 10_000),
        ((1024, 4096), 4096, 2048),
        ((256, 256), 256, 128),
        ((256, resource.RLIM_INFINITY), 24_576, 10_000),
    ],
)
def test_the_file_limit_is_raised_and_then_obeyed(monkeypatch, caplog, limits, soft_after, in_flight):
    # A hard limit cannot be raised again, so the real one is lowered only in a server of its own.
    history = [limits]
    monkeypatch.setattr(resource, "getrlimit", lambda _: history[-1])
    monkeypatch.setattr(resource, "setrlimit", lambda _, new: history.append(new))

    assert capacity.in_flight_limit(10_000) == in_flight
    assert 0 < capacity.client_limit(in_flight) < soft_after - in_flight
    assert history[-1] == (soft_after, limits[1])
    assert (f"WORKLY_MAX_IN_FLIGHT from 10000 to {in_flight}" in caplog.text) == (in_flight < 10_000)
