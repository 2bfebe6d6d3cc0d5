//! Runs the real binary in a scratch folder, and checks the JSON that it prints.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use ndt_match::nalgebra::{Matrix4, Rotation3};
use ndt_match::{Cloud, io};
use serde_json::Value;
use tempfile::TempDir;

use crate::common::cases::Pose;
use crate::common::emulator::Emulator;
use crate::scenes;

pub const BAG: &str = "tests/fixtures/bags/ros2_db3";
pub const SAVED_MAP: &str = "tests/fixtures/release/map.ndt";

pub struct Folder {
    folder: TempDir,
    machine: Option<Emulator>,
}

impl Folder {
    /// An empty one.
    pub fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), machine: None }
    }

    /// With `map.pcd`, `scan.pcd`, a folder `scans` of three timed scans, and the poses
    /// `truth.txt`, `guess.txt` and `backwards.txt`.
    pub fn sample() -> Self {
        let read = |path| io::read_cloud(path).unwrap();
        Self::of(&read(scenes::MAP), &scenes::timed_scan())
            .with_cloud("scan.pcd", &read(scenes::SCAN))
    }

    /// The same with few points, and no per-point times.
    pub fn small_sample() -> Self {
        let [map, scan] = scenes::small_sample();
        Self::of(&map, &scan).with_cloud("scan.pcd", &scan)
    }

    fn of(map: &Cloud, tracked: &Cloud) -> Self {
        let mut folder = Self::new().with_cloud("map.pcd", map);
        for name in ["scans/5.0.pcd", "scans/5.1.pcd", "scans/5.2.pcd"] {
            folder = folder.with_cloud(name, tracked);
        }
        folder
            .with_text("truth.txt", &words(&scenes::truth()))
            .with_text("guess.txt", &words(&scenes::guess()))
            .with_text("backwards.txt", &words(&scenes::backwards()))
    }

    pub fn with_cloud(self, name: &str, cloud: &Cloud) -> Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        io::write_cloud(self.path(name), cloud).unwrap();
        self
    }

    pub fn with_text(self, name: &str, text: &str) -> Self {
        fs::write(self.path(name), text).unwrap();
        self
    }

    /// Its commands run on the emulated driver.
    pub fn on(self, machine: Emulator) -> Self {
        Self { machine: Some(machine), ..self }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Spaces part the arguments, and one that begins with `tests/` is a path in the repository.
    /// Gives standard output.
    #[track_caller]
    pub fn run(&self, arguments: &str, expected_status: i32) -> String {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ndt-match"));
        for word in arguments.split_whitespace() {
            let root = if word.starts_with("tests/") { env!("CARGO_MANIFEST_DIR") } else { "" };
            command.arg(PathBuf::from(root).join(word));
        }
        if let Some(machine) = &self.machine {
            machine.configure(&mut command);
        }
        let Output { status, stdout, stderr } = command.current_dir(&self.folder).output().unwrap();
        let [out, err] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(status.code(), Some(expected_status), "{arguments}\n{out}\n{err}");
        out
    }

    /// With `--json`: each line's object.
    #[track_caller]
    pub fn objects(&self, arguments: &str, status: i32) -> Vec<Value> {
        let out = self.run(&format!("{arguments} --json"), status);
        out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The only one.
    #[track_caller]
    pub fn object(&self, arguments: &str, status: i32) -> Value {
        let [object] = self.objects(arguments, status).try_into().unwrap();
        object
    }
}

/// As `--guess` takes it, in one word.
pub fn words(pose: &Pose) -> String {
    let ([x, y, z], (roll, pitch, yaw)) = (pose.translation.into(), pose.rotation.euler_angles());
    [x, y, z, roll, pitch, yaw].map(|value| value.to_string()).join(",")
}

#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

/// From 4 rows of 4.
#[track_caller]
pub fn pose(rows: &Value) -> Pose {
    let rows: [[f64; 4]; 4] = serde_json::from_value(rows.clone()).unwrap();
    assert_eq!(rows[3], [0.0, 0.0, 0.0, 1.0]);
    let matrix = Matrix4::from_fn(|row, column| rows[row][column]);
    let turn = Rotation3::from_matrix_unchecked(matrix.fixed_view::<3, 3>(0, 0).into());
    Pose::from_parts(matrix.column(3).xyz().into(), turn.into())
}

/// Fails unless `found` has all of `expected`. An object may have more keys, and an array more
/// items. `<text>`, `<bool>`, `<count>`, `<number>` and `<share>` stand for any such value.
#[track_caller]
pub fn assert_has(found: &Value, expected: Value) {
    if let Err(path) = has(Some(found), &expected) {
        panic!("{path} in {found}");
    }
}

fn has(found: Option<&Value>, expected: &Value) -> Result<(), String> {
    let found = found.ok_or(" is missing")?;
    let holds = match (expected, expected.as_str()) {
        (Value::Object(keys), _) => {
            for (key, value) in keys {
                has(found.get(key), value).map_err(|path| format!(".{key}{path}"))?;
            }
            found.is_object()
        }
        (Value::Array(items), _) => {
            for (index, item) in items.iter().enumerate() {
                has(found.get(index), item).map_err(|path| format!("[{index}]{path}"))?;
            }
            found.is_array()
        }
        (_, Some("<text>")) => found.as_str().is_some_and(|text| !text.is_empty()),
        (_, Some("<bool>")) => found.is_boolean(),
        (_, Some("<count>")) => found.is_u64(),
        (_, Some("<number>")) => found.is_number(),
        (_, Some("<share>")) => found.as_f64().is_some_and(|share| (0.0..=1.0).contains(&share)),
        _ => found == expected,
    };
    if holds { Ok(()) } else { Err(format!(" is {found}, not {expected},")) }
}
