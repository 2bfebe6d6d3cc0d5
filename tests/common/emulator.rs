//! Runs commands and test bodies on the emulated CUDA driver in `tests/emulator`.
//!
//! `settings.hpp` there lists the settings, and `report.cpp` the report's keys.

#[path = "../emulator/compile.rs"]
mod compile;

use std::cell::{Cell, LazyCell};
use std::ffi::{CString, c_char};
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fs};

use tempfile::{NamedTempFile, TempDir};

/// Marks a child of [`Emulator::rerun`], and names the folder of the test's earlier reports.
const RERUN_FOLDER: &str = "NDT_MATCH_RERUN";
const REPORT_FILE: &str = "NDT_EMU_REPORT";

/// An emulated machine.
#[derive(Clone, Debug)]
pub struct Emulator {
    /// What is on the loader's path.
    folders: Vec<PathBuf>,
    built: PathBuf,
    variables: Vec<(String, String)>,
}

impl Emulator {
    /// One GPU that runs the product's kernels, or `None` if the test must be skipped.
    pub fn new() -> Option<Self> {
        Self::with_kernels("kernels/ndt.cu")
    }

    /// The same with other kernels, given by their path in the repository.
    pub fn with_kernels(source: &str) -> Option<Self> {
        let Some(built) = compile::libraries(source) else {
            super::skip("g++ for this Linux target", "NDT_MATCH_REQUIRE_EMULATOR");
            return None;
        };
        Some(Self { folders: vec![built.join(compile::CURRENT)], built, variables: Vec::new() })
    }

    /// Driver 418: it reports CUDA 10.1, and lacks every newer symbol.
    pub fn cuda_10_1(&self) -> Self {
        Self { folders: vec![self.built.join(compile::CUDA_10_1)], ..self.clone() }
    }

    /// A copy with a toolkit's stub of this file name first on the loader's path.
    pub fn with_stub(&self, name: &str) -> Self {
        Self { folders: [vec![compile::stub(name)], self.folders.clone()].concat(), ..self.clone() }
    }

    /// The driver's file.
    pub fn file(&self) -> String {
        self.built.join(compile::CURRENT).join("libcuda.so.1").display().to_string()
    }

    /// A copy with one more setting, such as `("SMS", 80)`.
    pub fn with(&self, setting: &str, value: impl Display) -> Self {
        self.with_variable(&format!("NDT_EMU_{setting}"), value)
    }

    /// A copy with an environment variable, such as `CUDA_VISIBLE_DEVICES`.
    pub fn with_variable(&self, name: &str, value: impl Display) -> Self {
        let mut copy = self.clone();
        copy.variables.push((name.to_owned(), value.to_string()));
        copy
    }

    /// Makes `command` load this driver.
    pub fn configure<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let inherited = env::var_os("LD_LIBRARY_PATH");
        let inherited = inherited.iter().flat_map(env::split_paths);
        let folders = self.folders.iter().cloned().chain(inherited);
        command
            .env("LD_LIBRARY_PATH", env::join_paths(folders).unwrap())
            .env_remove("CUDA_VISIBLE_DEVICES")
            .envs(super::vulkan::drivers("none"))
            .envs(self.variables.iter().cloned())
    }

    /// Runs `command` to its end on this driver.
    pub fn output(&self, command: &mut Command) -> (Output, Report) {
        let file = NamedTempFile::new().unwrap();
        let output = self.configure(command).env(REPORT_FILE, file.path()).output().unwrap();
        (output, Report::read(file.path()))
    }

    /// Runs `body` on this driver, and fails if it panics.
    ///
    /// A process loads one driver, so the calling test starts again in a child, where earlier
    /// calls of `rerun` only return their reports and this one runs `body` and exits. What comes
    /// before the call therefore runs twice, and should be cheap and leave the GPU alone.
    pub fn rerun(&self, body: impl FnOnce()) -> Report {
        thread_local! {
            static CALLS: Cell<usize> = const { Cell::new(0) };
            static FOLDER: LazyCell<TempDir> = LazyCell::new(|| TempDir::new().unwrap());
        }
        let call = CALLS.replace(CALLS.get() + 1);
        let inherited = env::var_os(RERUN_FOLDER).map(PathBuf::from);
        let in_child = inherited.is_some();
        let folder = inherited.unwrap_or_else(|| FOLDER.with(|folder| folder.path().to_owned()));
        let saved = folder.join(call.to_string());
        if saved.exists() {
            return Report::read(&saved);
        }
        if in_child {
            body();
            fs::write(saved, "").unwrap(); // Tells the parent that the body was reached.
            std::process::exit(0);
        }

        let test = std::thread::current().name().expect("call it on the test's thread").to_owned();
        let mut child = Command::new(env::current_exe().unwrap());
        child.args([&test, "--exact", "--include-ignored", "--nocapture"]);
        let (output, report) = self.output(child.env(RERUN_FOLDER, &folder));
        let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).to_string();
        assert!(
            output.status.success() && saved.exists(),
            "the child failed ({}) on {self:?}:\n{printed}\n{report}",
            output.status
        );
        print!("{printed}");
        fs::write(saved, &report.text).unwrap();
        report
    }
}

/// Within [`Emulator::rerun`]: the driver, for calling it directly.
pub fn library() -> libloading::Library {
    assert!(env::var_os(RERUN_FOLDER).is_some(), "only the body of Emulator::rerun has the driver");
    // SAFETY: the loader path leads to our own library, whose initializers do nothing.
    unsafe { libloading::Library::new("libcuda.so.1") }.unwrap()
}

/// Within [`Emulator::rerun`]: changes a setting from now on.
pub fn set(setting: &str, value: impl Display) {
    type Set = unsafe extern "C" fn(*const c_char, *const c_char) -> u32;
    let (name, text) = (CString::new(setting).unwrap(), CString::new(value.to_string()).unwrap());
    // SAFETY: this is the function's signature, and it copies both strings.
    let status =
        unsafe { library().get::<Set>("ndt_emu_set").unwrap()(name.as_ptr(), text.as_ptr()) };
    assert_eq!(status, 0, "bad setting {setting}={value}");
}

/// Within [`Emulator::rerun`]: the report so far.
pub fn report() -> Report {
    type Write = unsafe extern "C" fn() -> u32;
    // SAFETY: this is the function's signature.
    let status = unsafe { library().get::<Write>("ndt_emu_write_report").unwrap()() };
    assert_eq!(status, 0, "the report was not written");
    Report::read(Path::new(&env::var_os(REPORT_FILE).unwrap()))
}

/// What the driver saw.
#[derive(Clone, Debug)]
pub struct Report {
    text: String,
}

impl Report {
    fn read(file: &Path) -> Self {
        Self { text: fs::read_to_string(file).unwrap() }
    }

    fn entries(&self) -> impl Iterator<Item = (&str, &str)> {
        assert!(self.exists(), "no report: the driver was never loaded, or the process was killed");
        self.text.lines().filter_map(|line| line.split_once('='))
    }

    fn value(&self, key: &str) -> Option<&str> {
        self.entries().find(|entry| entry.0 == key).map(|entry| entry.1)
    }

    /// Whether the process loaded the driver and then exited in order.
    pub fn exists(&self) -> bool {
        !self.text.is_empty()
    }

    /// A number such as `launches`, `peak_device_bytes` or `calls.cuMemAlloc_v2`.
    pub fn count(&self, key: &str) -> u64 {
        match self.value(key) {
            Some(value) => value.parse().unwrap(),
            None if key.starts_with("calls.") || key.starts_with("launches.") => 0,
            None => panic!("the report has no {key}:\n{self}"),
        }
    }

    /// The function that was last made to fail, or an empty string.
    pub fn failed_function(&self) -> &str {
        self.value("failed_function").unwrap()
    }

    /// The bugs that the driver caught in the host code or the kernels.
    pub fn faults(&self) -> Vec<&str> {
        self.entries().filter(|entry| entry.0 == "fault").map(|entry| entry.1).collect()
    }

    /// The keys of whatever was not given back.
    pub fn leaks(&self) -> Vec<&str> {
        let held = |key: &str| key.starts_with("live_") || key == "context_depth";
        self.entries().filter(|&(key, value)| held(key) && value != "0").map(|e| e.0).collect()
    }

    /// Fails on any fault or leak.
    #[track_caller]
    pub fn assert_clean(&self) {
        let (faults, leaks) = (self.faults(), self.leaks());
        assert!(faults.is_empty() && leaks.is_empty(), "{faults:?}, leaked {leaks:?}:\n{self}");
    }
}

impl Display for Report {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.text)
    }
}
