"""The wgpu back end, on any adapter."""

import multiprocessing
import os
import warnings

import pytest

import ndt_match


@pytest.fixture
def adapter():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        defaults = [it for it in ndt_match.adapters() if it.is_default]
    if not defaults:
        stop = pytest.fail if os.environ.get("NDT_MATCH_REQUIRE_WGPU") else pytest.skip
        stop("wgpu has no adapter")
    return defaults[0]


def test_it_runs_on_the_default_adapter(adapter, scan, truth, is_right):
    matcher = ndt_match.Matcher("data/map.pcd", backend="wgpu")
    found = matcher.align(scan, truth)
    assert is_right(found) and found.backend == "gpu"
    assert (matcher.device, matcher.gpu_api) == (adapter.name, adapter.gpu_api)
    assert adapter.gpu_api in ("vulkan", "metal", "dx12")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_is_told_why_not_and_ends(adapter, scan, truth, is_right):
    matchers = [ndt_match.Matcher("data/map.pcd", backend="wgpu")]

    def work():
        with pytest.raises(RuntimeError, match="forked"):
            matchers[0].align(scan, truth)
        with pytest.raises(RuntimeError, match="forked"):
            ndt_match.Matcher("data/map.pcd", backend="wgpu")
        matchers.clear()

    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0
    assert is_right(matchers[0].align(scan, truth))
