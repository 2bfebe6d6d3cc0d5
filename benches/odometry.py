"""Runs KISS-ICP beside ndt-match's odometry, on the same real scans and with default settings.

    pip install . kiss-icp
    python benches/odometry.py DATA_FOLDER

An error is a position's distance from the truth, once the first poses agree. A time runs from scans
in memory to the last pose; ours includes the map. KISS-ICP takes no stamps, so ours runs with and
without.
"""

import argparse
import importlib.metadata
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
from kiss_icp.config import load_config
from kiss_icp.kiss_icp import KissICP

import ndt_match

Array = npt.NDArray[Any]
Odometry = Callable[[list[Array], Array], Array]

DRIVES = ["hall", "field/kaist"]
RUNS = 5
ASSUMED_PERIOD_S = 0.1


def kiss_icp(scans: list[Array], _times_s: Array) -> Array:
    odometry, positions = KissICP(load_config(None)), []
    for scan in scans:
        odometry.register_frame(scan, np.array([]))
        positions.append(odometry.last_pose[:3, 3].copy())
    return np.array(positions)


def ours(scans: list[Array], times_s: Array) -> Array:
    mapper = ndt_match.Mapper()
    for scan, time_s in zip(scans, times_s):
        mapper.add(scan, time_s)
    return mapper.finish().poses[:, :3, 3]


def ours_unstamped(scans: list[Array], _times_s: Array) -> Array:
    return ours(scans, ASSUMED_PERIOD_S * np.arange(len(scans)))


def from_first(rows: Array) -> Array:
    """The positions of a TUM trajectory, in the frame of its first pose."""
    offsets, axis, scalar = rows[:, 1:4] - rows[0, 1:4], -rows[0, 4:7], rows[0, 7]
    twice = 2.0 * np.cross(axis, offsets)
    return np.asarray(offsets + scalar * twice + np.cross(axis, twice))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    rivals: dict[str, Odometry] = {
        f"KISS-ICP {importlib.metadata.version('kiss-icp')}": kiss_icp,
        "ndt-match": ours,
        "ndt-match, 10 Hz assumed": ours_unstamped,
    }
    print("| Drive | Odometry | RMSE, m | Worst, m | ms a scan |\n|---|---|--:|--:|--:|")
    for drive in DRIVES:
        rows = np.loadtxt(data / drive / "poses.tum")
        paths = sorted((data / drive / "scans").iterdir())
        scans = [ndt_match.read_cloud(path).astype(np.float64) for path in paths]
        for name, odometry in rivals.items():
            times_ms = []
            for _ in range(RUNS):
                began = time.perf_counter()
                positions = odometry(scans, rows[:, 0])
                times_ms.append(1e3 * (time.perf_counter() - began) / len(scans))
            errors_m = np.linalg.norm(positions - from_first(rows), axis=1)
            print(
                f"| {drive} | {name} | {np.sqrt(np.mean(errors_m**2)):.3f} | {errors_m.max():.3f} "
                f"| {statistics.median(times_ms):.1f} |"
            )


if __name__ == "__main__":
    main()
