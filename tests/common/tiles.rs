//! Maps as folders of tiles.

use std::collections::BTreeMap;
use std::path::Path;

use ndt_match::io;

pub const INDEX_NAME: &str = "pointcloud_map_metadata.yaml";

/// Cuts `points` into square tiles, named `X_Y.pcd` by their least corner. Gives their lines of
/// Autoware's index.
pub fn write_tiles(folder: &Path, points: &[[f32; 3]], size_m: i32) -> String {
    let mut tiles = BTreeMap::<_, Vec<_>>::new();
    for &point in points {
        let corner = [0, 1].map(|axis| (point[axis].floor() as i32).div_euclid(size_m) * size_m);
        tiles.entry(corner).or_default().push(point);
    }
    let write = |([x, y], points): ([i32; 2], Vec<[f32; 3]>)| {
        io::write_cloud(folder.join(format!("{x}_{y}.pcd")), &points.into()).unwrap();
        format!("{x}_{y}.pcd: [{x}, {y}]\n")
    };
    tiles.into_iter().map(write).collect()
}

pub fn write_index(folder: &Path, lines: &str, size_m: i32) {
    let index = format!("x_resolution: {size_m}\ny_resolution: {size_m}\n{lines}");
    std::fs::write(folder.join(INDEX_NAME), index).unwrap();
}

pub fn read_points(path: impl AsRef<Path>) -> Vec<[f32; 3]> {
    io::read_cloud(path)
        .unwrap()
        .points()
        .iter()
        .map(|point| point.map(|value| value as f32))
        .collect()
}

pub fn shifted(points: &[[f32; 3]], [dx, dy]: [f32; 2]) -> Vec<[f32; 3]> {
    points.iter().map(|&[x, y, z]| [x + dx, y + dy, z]).collect()
}
