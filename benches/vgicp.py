"""Times small_gicp's VGICP beside ndt-match: one thread each, the same points and guesses.

    pip install numpy small-gicp
    python benches/vgicp.py target/release/ndt-match DATA_FOLDER

A time runs from a scan in memory to its pose, with the map already built. VGICP's includes the
scan's covariances, from 10 neighbours; ours includes the verdict. The two take turns.
"""

import argparse
import importlib.metadata
import json
import math
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import small_gicp

Array = npt.NDArray[np.float64]

NEIGHBOURS = 10
# A ratio of times says nothing unless both sides find the pose.
LEAST_SUCCESS = 0.9


class Case(NamedTuple):
    name: str
    folder: str
    map_name: str
    scan_name: str
    resolution_m: float


class Run(NamedTuple):
    time_ms: float
    map_from_scan: Array
    is_trusted: bool


CASES = [
    Case("hdl", "hdl", "bench-map.pcd", "bench-scan.pcd", 1.0),
    Case("kitti07", "kitti07", "map.pcd", "bench-scan.pcd", 2.0),
    Case("kitti07-full", "kitti07", "map.pcd", "scan.pcd", 2.0),
]


def read_points(path: Path) -> Array:
    header, found, rows = path.read_bytes().partition(b"DATA binary\n")
    if not found or b"FIELDS x y z\nSIZE 4 4 4\n" not in header:
        sys.exit(f"{path}: this script reads only binary PCD files of x, y and z as floats")
    count = int(header.partition(b"POINTS")[2])
    return np.frombuffer(rows, "<f4", 3 * count).reshape(count, 3).astype(np.float64)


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


def run_vgicp(folder: Path, case: Case) -> list[Run]:
    target = small_gicp.PointCloud(read_points(folder / case.map_name))
    small_gicp.estimate_covariances(target, num_neighbors=NEIGHBOURS, num_threads=1)
    voxels = small_gicp.GaussianVoxelMap(case.resolution_m)
    voxels.insert(target)
    points = read_points(folder / case.scan_name)
    runs = []
    for guess in map(pose_of, np.loadtxt(folder / "guesses-near.txt")):
        source = small_gicp.PointCloud(points)  # Untimed: a C++ caller needs no such copy.
        start = time.perf_counter()
        small_gicp.estimate_covariances(source, num_neighbors=NEIGHBOURS, num_threads=1)
        result = small_gicp.align(
            voxels, source, guess, max_correspondence_distance=case.resolution_m, num_threads=1
        )
        runs.append(Run(1e3 * (time.perf_counter() - start), result.T_target_source, True))
    return runs


def output_lines(command: list[str | Path]) -> list[str]:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode not in (0, 1):
        sys.exit(done.stderr)
    return done.stdout.splitlines()


def run_ours(binary: Path, folder: Path, case: Case) -> list[Run]:
    settings = f"--resolution {case.resolution_m} --backend cpu --threads 1 --scan-leaf 0 --json"
    files = [folder / case.map_name, folder / case.scan_name]
    guesses = folder / "guesses-near.txt"
    lines = output_lines([binary, *files, *settings.split(), "--guesses", guesses])
    return [
        Run(found["timing_ms"]["align"], np.array(found["pose"]), found["status"] == "localized")
        for found in map(json.loads, lines)
    ]


def success(runs: list[Run], truth: Array) -> float:
    """The share that is trusted, and within 0.1 m and 1 degree."""

    def is_right(pose: Array) -> bool:
        error = np.linalg.inv(truth) @ pose
        cosine = (np.trace(error[:3, :3]) - 1) / 2
        return bool(np.linalg.norm(error[:3, 3]) <= 0.1 and cosine >= math.cos(math.radians(1)))

    return sum(run.is_trusted and is_right(run.map_from_scan) for run in runs) / len(runs)


def describe_machine(binary: Path) -> str:
    """As ndt-match sees it, so that the vectors named are those that it uses."""
    report = output_lines([binary, "bench", "--backend", "cpu", "--seconds", "0", "--json"])
    host = json.loads(report[0])["host"]
    peer = importlib.metadata.version("small_gicp")
    return f"{host['cpu']}, one thread; ndt-match with {host['vectors']}; small_gicp {peer}"


def main() -> None:
    parser = argparse.ArgumentParser(description="Times VGICP beside ndt-match.")
    parser.add_argument("binary", type=Path, help="the ndt-match command")
    parser.add_argument("data", type=Path, help="the folder that holds hdl and kitti07")
    parser.add_argument("--rounds", type=int, default=3, help="turns for each side")
    arguments = parser.parse_args()
    binary = arguments.binary.resolve()

    print(describe_machine(binary), end="\n\n")
    print("| Median | VGICP, ms | Success | ndt-match, ms | Success | Ratio |")
    print("|---|---|---|---|---|---|")
    least_success = 1.0
    for case in CASES:
        folder = arguments.data / case.folder
        theirs: list[Run] = []
        ours: list[Run] = []
        for _ in range(arguments.rounds):
            theirs += run_vgicp(folder, case)
            ours += run_ours(binary, folder, case)
        truth = np.loadtxt(folder / "truth.txt")
        times_ms = [statistics.median(run.time_ms for run in runs) for runs in (theirs, ours)]
        shares = [success(runs, truth) for runs in (theirs, ours)]
        cells = [f"{ms:.3f} | {share:.0%}" for ms, share in zip(times_ms, shares, strict=True)]
        print(f"| {case.name} | {' | '.join(cells)} | {times_ms[0] / times_ms[1]:.1f} |")
        least_success = min(least_success, *shares)
    if least_success < LEAST_SUCCESS:
        sys.exit("one side missed too many poses for its times to be compared")


if __name__ == "__main__":
    main()
