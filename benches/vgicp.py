"""Times small_gicp's VGICP beside ndt-match: one thread each, the same points and guesses.

    pip install . small-gicp
    cargo bench --bench robot -- write
    python benches/vgicp.py target/sweeps DATA_FOLDER

A time runs from a scan in memory to its pose, with the map already built. VGICP's includes the
scan's covariances, from 10 neighbours; ours includes the verdict. The two take turns.
"""

import argparse
import importlib.metadata
import math
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import small_gicp

import ndt_match

Array = npt.NDArray[Any]

PERIOD_S = 0.1
VGICP_LEAF_M = 0.25
NEIGHBOURS = 10
# A ratio of times says nothing unless both sides find the pose.
LEAST_SUCCESS = 0.9


class Start(NamedTuple):
    scan: Array
    truth: Array
    guess: Array


class Case(NamedTuple):
    name: str
    map_points: Array
    resolution_m: float
    starts: list[Start]


# The time in seconds, the pose, and whether it is trusted.
Run = tuple[float, Array, bool]

# The name, the folder, the map, the scan and the resolution.
REAL_CASES = [
    ("hdl", "hdl", "bench-map.pcd", "bench-scan.pcd", 1.0),
    ("kitti07", "kitti07", "map.pcd", "bench-scan.pcd", 2.0),
    ("kitti07-full", "kitti07", "map.pcd", "scan.pcd", 2.0),
]


def pose_of(guess: Array) -> Array:
    """The matrix of x y z roll pitch yaw."""
    pose = np.eye(4)
    for angle, (a, b) in zip(guess[3:], [(1, 2), (2, 0), (0, 1)], strict=True):
        turn = np.eye(4)
        turn[a, a] = turn[b, b] = math.cos(angle)
        turn[a, b], turn[b, a] = -math.sin(angle), math.sin(angle)
        pose = turn @ pose
    pose[:3, 3] = guess[:3]
    return pose


def raw_sweeps(folder: Path) -> Case:
    starts = [
        Start(
            np.fromfile(path, np.float32).reshape(-1, 4),
            *np.fromfile(path.with_suffix(".poses")).reshape(2, 4, 4),
        )
        for path in sorted(folder.glob("*.bin"))
    ]
    points = ndt_match.read_cloud(folder / "map.pcd")
    return Case("Raw sweeps", points, ndt_match.Matcher(points, backend="cpu").resolution, starts)


def real_cases(data: Path) -> list[Case]:
    cases = []
    for name, folder, map_name, scan_name, resolution_m in REAL_CASES:
        points, scan = (ndt_match.read_cloud(data / folder / it) for it in (map_name, scan_name))
        truth = np.loadtxt(data / folder / "truth.txt")
        guesses = map(pose_of, np.loadtxt(data / folder / "guesses-near.txt"))
        cases.append(Case(name, points, resolution_m, [Start(scan, truth, it) for it in guesses]))
    return cases


def vgicp(case: Case, is_thinned: bool) -> Callable[[Start], Run]:
    target = small_gicp.PointCloud(case.map_points.astype(np.float64))
    small_gicp.estimate_covariances(target, num_neighbors=NEIGHBOURS, num_threads=1)
    voxels = small_gicp.GaussianVoxelMap(case.resolution_m)
    voxels.insert(target)

    def run(start: Start) -> Run:
        # Untimed: a C++ caller needs no such copy.
        source = small_gicp.PointCloud(start.scan[:, :3].astype(np.float64))
        began = time.perf_counter()
        if is_thinned:
            source = small_gicp.voxelgrid_sampling(source, VGICP_LEAF_M, num_threads=1)
        small_gicp.estimate_covariances(source, num_neighbors=NEIGHBOURS, num_threads=1)
        result = small_gicp.align(
            voxels,
            source,
            start.guess,
            max_correspondence_distance=case.resolution_m,
            num_threads=1,
        )
        return time.perf_counter() - began, result.T_target_source, True

    return run


def ours(case: Case, is_thinned: bool) -> Callable[[Start], Run]:
    matcher = ndt_match.Matcher(case.map_points, case.resolution_m, "cpu", threads=1)

    def run(start: Start) -> Run:
        began = time.perf_counter()
        found = matcher.align(start.scan, start.guess, scan_leaf=None if is_thinned else 0)
        return time.perf_counter() - began, found.pose, found.status == "localized"

    return run


def is_right(pose: Array, truth: Array) -> bool:
    """Within 0.1 m and 1 degree."""
    error = np.linalg.inv(truth) @ pose
    cosine = (np.trace(error[:3, :3]) - 1) / 2
    return bool(np.linalg.norm(error[:3, 3]) <= 0.1 and cosine >= math.cos(math.radians(1)))


def compare(case: Case, as_a_robot: bool) -> float:
    """Prints a row, and gives the lesser share of successes."""
    sides = [side(case, as_a_robot) for side in (vgicp, ours)]
    times_ms: list[list[float]] = [[], []]
    shares = [0.0, 0.0]
    for first in range(0, len(case.starts), 25):
        for side, run in enumerate(sides):
            for start in case.starts[first : first + 25]:
                time.sleep(PERIOD_S * as_a_robot)
                time_s, pose, is_trusted = run(start)
                times_ms[side].append(1e3 * time_s)
                shares[side] += (is_trusted and is_right(pose, start.truth)) / len(case.starts)
    medians_ms = [statistics.median(times) for times in times_ms]
    cells = [f"{ms:.3f} | {share:.0%}" for ms, share in zip(medians_ms, shares, strict=True)]
    how = "thinned, at 10 Hz" if as_a_robot else "every point, back to back"
    print(f"| {case.name}, {how} | {' | '.join(cells)} | {medians_ms[0] / medians_ms[1]:.1f} |")
    return min(shares)


def main() -> None:
    parser = argparse.ArgumentParser(description="Times VGICP beside ndt-match.")
    parser.add_argument("sweeps", type=Path, help="the folder that the benchmark `robot` writes")
    parser.add_argument("data", type=Path, help="the folder that holds hdl and kitti07")
    arguments = parser.parse_args()

    print(f"small_gicp {importlib.metadata.version('small_gicp')}\n")
    print("| Median | VGICP, ms | Success | ndt-match, ms | Success | Ratio |")
    print("|---|--:|--:|--:|--:|--:|")
    real = real_cases(arguments.data)
    shares = [compare(case, True) for case in [raw_sweeps(arguments.sweeps), *real]]
    shares += [compare(case, False) for case in real]
    if min(shares) < LEAST_SUCCESS:
        sys.exit("one side missed too many poses for its times to be compared")


if __name__ == "__main__":
    main()
