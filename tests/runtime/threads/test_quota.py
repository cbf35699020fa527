import os

import pytest

from eqsat.runtime.threads import pool
from eqsat.runtime.threads.quota import cpu_quota

V1, V2 = "cgroup cgroup rw,cpu,cpuacct", "cgroup2 cgroup2 rw"


def v1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": f"{quota}\n", f"{folder}/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("groups", "system", "root", "files", "cores"),
    [
        ("0::/", V2, "/", {"cpu.max": "200000 100000\n"}, 2),
        ("0::/", V2, "/", {"cpu.max": "max 100000\n"}, None),
        ("0::/", V2, "/", {"cpu.max": "1000 100000\n"}, 1),
        ("0::/", V2, "/", {"cpu.max": "125000 50000\n"}, 3),
        ("0::/", V2, "/", {"cpu.max": "nonsense\n"}, None),
        ("0::/a/b:c", V2, "/", {"a/cpu.max": "3 1", "a/b:c/cpu.max": "max 1"}, 3),
        ("0::/a/b", V2, "/", {"a/cpu.max": "3 1", "a/b/cpu.max": "2 1", "b/cpu.max": "1 1"}, 2),
        ("0::/a/b/c", V2, "/", {"a/cpu.max": "3 1", "a/b/cpu.max": "8 1"}, 3),
        ("0::/../outside", V2, "/", {"cpu.max": "3 1"}, None),
        ("3:cpuset:/x\n2:cpu,cpuacct:/a\n0::/", V1, "/", v1("a", 400000) | v1("x", 1), 4),
        ("2:cpu,cpuacct:/a/b", V1, "/", v1(".", -1) | v1("a", 150000) | v1("a/b", -1), 2),
        ("2:cpu,cpuacct:/docker/f00", V1, "/docker/f00", v1(".", 300000), 3),
        ("2:cpu,cpuacct:/docker/f00", V1, "/docker/other", v1(".", 300000), None),
        ("2:cpu,cpuacct:/", V1, "/", v1(".", -1), None),
    ],
)
def test_the_tightest_quota_above_the_process_counts(tmp_path, groups, system, root, files, cores):
    mount = tmp_path / "control groups"
    for name, text in files.items():
        (mount / name).parent.mkdir(parents=True, exist_ok=True)
        (mount / name).write_text(text)
    escaped = str(mount).replace(" ", r"\040")
    (tmp_path / "cgroup").write_text(f"{groups}\n")
    (tmp_path / "mountinfo").write_text(
        f"1 0 8:1 / / rw - ext4 /dev/sda1 rw\n2 1 0:3 {root} {escaped} rw shared:9 - {system}\n"
    )
    assert cpu_quota(tmp_path) == cores


def test_a_system_without_control_groups_has_no_quota(tmp_path):
    assert cpu_quota(tmp_path) is None


@pytest.mark.parametrize(("quota", "threads"), [(3, 3), (100, 64), (None, 64)])
def test_the_default_thread_count_keeps_to_the_quota(monkeypatch, quota, threads):
    monkeypatch.delenv("EQSAT_THREADS", raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(pool, "cpu_quota", lambda: quota)
    assert (pool.thread_count(None), pool.thread_count(7)) == (threads, 7)
