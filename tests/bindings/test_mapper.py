import numpy as np
import pytest

import ndt_match


def moved(scan, ahead):
    """The scan as a sensor further along its x would have it."""
    return scan - np.array([ahead, 0, 0], scan.dtype)


def test_odometry_finds_the_poses_and_the_map_is_saved(scan, tmp_path):
    mapper = ndt_match.Mapper(leaf=0.3)
    for step in range(4):
        mapper.push_imu(0.1 * step, [0, 0, 0])
        mapper.add_set([ndt_match.Sweep(moved(scan, 0.6 * step), 0.1 * step)])
    made = mapper.finish()
    assert made.leaf == 0.3 and made.doubts == [None] * 4
    assert np.allclose(made.times, [0, 0.1, 0.2, 0.3])
    assert np.allclose(made.poses[:, :3, 3], [[0.6 * step, 0, 0] for step in range(4)], atol=0.05)
    made.save(tmp_path / "map.pcd")
    assert np.allclose(ndt_match.read_cloud(tmp_path / "map.pcd"), made.points, atol=1e-4)
    assert ndt_match.Matcher(made.points).align(scan, np.eye(4)).status == "localized"
    with pytest.raises(ValueError, match="has finished"):
        mapper.add(scan, 1.0)


def test_given_poses_place_the_scans_and_wrong_ones_warn(scan, tmp_path):
    (tmp_path / "poses.tum").write_text("0 100 0 0 0 0 0 1\n1 102 0 0 0 0 0 1\n")
    mapper = ndt_match.Mapper(tmp_path / "poses.tum")
    mapper.add(scan, 0)
    mapper.add(moved(scan, 2), 1)
    with pytest.raises(ValueError, match="no pose covers"):
        mapper.add(scan, 60)
    assert np.median(mapper.finish().points[:, 0]) == pytest.approx(100, abs=5)

    mapper = ndt_match.Mapper([(0, np.eye(4)), (1, [2, 1, 0, 0, 0, 0.3])])
    mapper.add(scan, 0)
    mapper.add(moved(scan, 2), 1)
    with pytest.warns(UserWarning, match="smeared"):
        assert mapper.finish().doubts == [None, "misfit"]
