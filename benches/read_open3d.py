"""Prints the least milliseconds that each of Open3D's readers takes: PATH ROWS RUNS."""

import sys
import time
from collections.abc import Callable

import open3d


def least_ms(count_rows: Callable[[], int], rows: int, runs: int) -> float:
    times_ms = []
    for _ in range(runs):
        start = time.perf_counter()
        assert count_rows() == rows
        times_ms.append(1e3 * (time.perf_counter() - start))
    return min(times_ms)


def main() -> None:
    path, rows, runs = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    legacy_ms = least_ms(lambda: len(open3d.io.read_point_cloud(path).points), rows, runs)
    tensor_ms = least_ms(
        lambda: len(open3d.t.io.read_point_cloud(path).point.positions), rows, runs
    )
    print(f"{legacy_ms:.2f} | {tensor_ms:.2f}")


if __name__ == "__main__":
    main()
