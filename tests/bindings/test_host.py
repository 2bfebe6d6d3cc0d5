"""The module inside a larger Python program: other processes, and its files."""

import copy
import multiprocessing
import pickle

import numpy as np
import pytest

import ndt_match


def fields(result):
    values = {name: getattr(result, name) for name in dir(result) if not name.startswith("_")}
    nested = {"alignment": fields(values["alignment"])} if "alignment" in values else {}
    return values | nested


def test_results_pickle_whole(matcher, scan, guess, tmp_path):
    tracker = ndt_match.Tracker(matcher, guess)
    ndt_match.write_cloud(tmp_path / "1.5.pcd", scan, intensity=np.ones(len(scan)))
    ground = scan[scan[:, 2] < scan[:, 2].min() + 0.3]
    for result in [
        matcher.align(scan, guess, scores=True),
        matcher.align(ground, guess),
        tracker.track(scan, 0.0),
        tracker.estimate_at(0.05),
        next(ndt_match.Recording(tmp_path)),
    ]:
        for again in [pickle.loads(pickle.dumps(result)), copy.deepcopy(result)]:
            assert type(again) is type(result)
            np.testing.assert_equal(fields(again), fields(result))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_aligns_and_sends_its_result_back(scan, guess, is_right):
    matcher = ndt_match.Matcher("data/map.pcd", threads=3)
    assert is_right(matcher.align(scan, guess))
    context = multiprocessing.get_context("fork")
    results = context.Queue()

    def work():
        results.put([matcher.align(scan), ndt_match.Matcher("data/map.pcd").align(scan, guess)])

    child = context.Process(target=work, daemon=True)
    child.start()
    assert all(map(is_right, results.get(timeout=60)))


@pytest.mark.parametrize("name", ["a.pcd", "a.ply"])
def test_a_cloud_is_written_as_it_is_read(scan, tmp_path, name):
    ndt_match.write_cloud(tmp_path / name, scan)
    np.testing.assert_equal(ndt_match.read_cloud(tmp_path / name), scan)
    with pytest.raises(ValueError, match="one a row"):
        ndt_match.write_cloud(tmp_path / name, scan, intensity=[1.0])


def test_a_pcd_of_doubles_is_warned_of(scan, tmp_path):
    with pytest.warns(UserWarning, match="PCL"):
        ndt_match.write_cloud(tmp_path / "utm.pcd", scan.astype(np.float64) + 5e6)


def test_a_recording_takes_the_time_field_and_gives_seconds(tmp_path):
    (tmp_path / "1.5.xyz").write_text("x y z time tick\n1 2 3 0 100\n2 3 4 0 200\n")
    scan = next(ndt_match.Recording(tmp_path, time_field="tick", time_unit=1e-5))
    np.testing.assert_allclose(scan.point_times, [0.001, 0.002])
