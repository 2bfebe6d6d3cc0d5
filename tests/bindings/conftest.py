from pathlib import Path

import numpy as np
import pytest

import ndt_match


@pytest.fixture(autouse=True)
def in_the_repository(monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2])


@pytest.fixture
def matcher():
    return ndt_match.Matcher("data/map.pcd")


@pytest.fixture
def scan():
    return ndt_match.read_cloud("data/scan.pcd")


@pytest.fixture
def truth():
    return ndt_match.read_pose("data/truth.txt")


@pytest.fixture
def guess(truth):
    moved = truth.copy()
    moved[:2, 3] += [0.8, -0.6]
    return moved


@pytest.fixture
def is_right():
    """Whether a result is trusted, and within 0.1 m and 1° of a pose: by default the sample's."""

    def check(found, pose=None):
        error = np.linalg.inv(np.loadtxt("data/truth.txt") if pose is None else pose) @ found.pose
        is_near = np.linalg.norm(error[:3, 3]) < 0.1
        is_parallel = (np.trace(error) - 2) / 2 > np.cos(np.radians(1))
        return found.status == "localized" and is_near and is_parallel

    return check
