"""What a call from Python takes beyond the Rust call's own `elapsed`."""

import argparse
import time
from collections.abc import Callable

import numpy as np

import ndt_match

RUNS = 2000


def torch_work() -> Callable[[], None]:
    """Returns a checked product of two matrices, on PyTorch's GPU."""
    import torch

    ones = torch.ones(512, 512, device="cuda")
    print(f"between aligns, PyTorch {torch.__version__} uses the {torch.cuda.get_device_name()}")

    def work() -> None:
        assert (ones @ ones).min().item() == 512

    return work


def measure(arguments: argparse.Namespace, between: Callable[[], None]) -> None:
    """Times `align` and the reading of its pose and status, with a new matcher."""
    matcher = ndt_match.Matcher(arguments.map)
    scan, truth = ndt_match.read_cloud(arguments.scan), ndt_match.read_pose(arguments.truth)
    guess = truth.copy()
    guess[0, 3] += 0.3
    call_us, over_us = np.empty(RUNS), np.empty(RUNS)
    for run in range(RUNS):
        between()
        began = time.perf_counter()
        found = matcher.align(scan, guess)
        pose, status = found.pose, found.status
        call_us[run] = 1e6 * (time.perf_counter() - began)
        over_us[run] = call_us[run] - 1e6 * found.elapsed
        assert status == "localized"
        assert np.linalg.norm(pose - truth) < 0.1
    print(
        f"Python on the {found.backend}: call {np.median(call_us):.1f} us, over Rust "
        f"{np.median(over_us):.1f} us (99th percentile {np.percentile(over_us, 99):.1f})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("map", "scan", "truth"):
        parser.add_argument(name)
    parser.add_argument("--torch", action="store_true", help="then share the GPU with PyTorch")
    arguments = parser.parse_args()
    measure(arguments, lambda: None)
    if arguments.torch:
        work = torch_work()
        measure(arguments, work)
        work()  # Its tensor has outlived that matcher.


if __name__ == "__main__":
    main()
