//! `expected.tsv`: what other readers found in the real files of a folder.

use std::path::{Path, PathBuf};

/// The cells of each row under the header.
pub fn rows(folder: &Path) -> Vec<Vec<String>> {
    let table = std::fs::read_to_string(folder.join("expected.tsv")).unwrap();
    table.lines().skip(1).map(|line| line.split('\t').map(String::from).collect()).collect()
}

pub struct CloudFile {
    pub path: PathBuf,
    /// `None` if the file must be refused.
    pub finite_points: Option<u64>,
    /// The least x, y and z, then the greatest; empty if there is no point.
    bounds: Vec<f64>,
}

/// The files of the real data's `formats` folder.
pub fn clouds(folder: &Path) -> Vec<CloudFile> {
    let file = |row: Vec<String>| {
        let finite_points = (row[1] != "REFUSE").then(|| row[1].parse().unwrap());
        let cells = if finite_points > Some(0) { &row[2..8] } else { &[] };
        let bounds = cells.iter().map(|cell| cell.parse().unwrap()).collect();
        CloudFile { path: folder.join(&row[0]), finite_points, bounds }
    };
    let files = Vec::from_iter(rows(folder).into_iter().map(file));
    assert!(files.len() >= 43);
    files
}

impl CloudFile {
    /// Bounds must agree to the precision of an f32.
    pub fn assert_matches(&self, finite_points: u64, bounds: &[f64]) {
        let name = self.path.display();
        assert_eq!(Some(finite_points), self.finite_points, "{name}");
        assert_eq!(bounds.len(), self.bounds.len(), "{name}");
        for (found, expected) in bounds.iter().zip(&self.bounds) {
            assert!((found - expected).abs() <= 2e-7 * expected.abs(), "{name}: {found}");
        }
    }
}
