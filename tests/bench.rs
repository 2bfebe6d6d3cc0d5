//! `ndt-match bench`, through the real command. No test here looks at how long anything took.

mod common;

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use common::emulator::Emulator;
use ndt_match::io;
use ndt_match::sim::{Lidar, Scene};
use serde_json::{Value, json};
use tempfile::TempDir;

const OWN_FILES: [&str; 4] = ["map.pcd", "scan.pcd", "--guess", "2.1 0 0 0 0 0"];

/// A folder with a small map and a scan of it.
fn room() -> TempDir {
    let (folder, scene) = (TempDir::new().unwrap(), Scene::room(1));
    let lidar = Lidar { columns: 200, elevation_deg: [-40.0, 40.0], ..Lidar::RINGS_16 };
    let scan = scene.scan(&lidar, &scene.pose_at(2.0), 1);
    io::write_cloud(folder.path().join("map.pcd"), &scene.map(0.3, 1).into()).unwrap();
    io::write_cloud(folder.path().join("scan.pcd"), &scan.into()).unwrap();
    folder
}

fn bench(folder: &Path, args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ndt-match"));
    command.current_dir(folder).arg("bench").args(args);
    command
}

/// Measures each figure once.
fn briefly(folder: &Path, args: &[&str]) -> Command {
    bench(folder, &[args, &["--seconds", "0", "--json"]].concat())
}

/// Standard output and standard error.
#[track_caller]
fn ended(output: Output, status: i32) -> (String, String) {
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(output.status.code(), Some(status), "{out}\n{err}");
    (out, err)
}

fn cpu_report(folder: &Path, args: &[&str], status: i32) -> Value {
    let output = briefly(folder, args).args(["--backend", "cpu"]).output().unwrap();
    serde_json::from_str(&ended(output, status).0).unwrap()
}

fn compare(folder: &Path, reports: [&Value; 2], status: i32) -> (String, String) {
    for (name, report) in ["a.json", "b.json"].into_iter().zip(reports) {
        fs::write(folder.join(name), report.to_string()).unwrap();
    }
    let args = ["--compare", "a.json", "b.json", "--plot", "both.png"];
    ended(bench(folder, &args).output().unwrap(), status)
}

fn cells<'a>(table: &'a str, label: &str) -> Vec<&'a str> {
    let row = table.lines().find(|line| line.starts_with(&format!("| {label} "))).unwrap();
    row.trim_matches('|').split(" | ").skip(1).map(str::trim).collect()
}

fn sizes(sweep: &Value) -> Vec<u64> {
    sweep.as_array().unwrap().iter().map(|step| step["size"].as_u64().unwrap()).collect()
}

fn is_png(path: &Path) -> bool {
    fs::read(path).unwrap().starts_with(b"\x89PNG")
}

#[test]
fn the_default_workload_needs_no_files_and_never_changes() {
    let folder = TempDir::new().unwrap();
    let report = cpu_report(folder.path(), &["--plot", "sweep.png"], 0);
    // Reports that users have kept hold these. Another workload needs another version.
    let workload = &report["workload"];
    assert_eq!((&workload["version"], &workload["checksum"]), (&json!(2), &json!("fda8ca59")));
    assert_eq!(report["version"], env!("CARGO_PKG_VERSION"));
    let figures = &report["results"][0];
    for trials in ["good_guesses", "bad_guesses", "paced"] {
        assert_eq!(figures[trials]["successes"], 1, "{figures}");
    }
    assert!(figures["first_build_ms"].is_f64() && figures["paced_while_busy"].is_null());
    let (maps, scans) = (sizes(&figures["map_sweep"]), sizes(&figures["scan_sweep"]));
    assert_eq!(
        maps,
        [1, 4, 16, 64].map(|copies| copies * workload["map_points"].as_u64().unwrap())
    );
    assert!(scans.is_sorted() && scans[3] == workload["scan_points"] && scans[5] > 30 * scans[0]);
    assert!(is_png(&folder.path().join("sweep.png")));
}

#[test]
fn poses_are_checked_and_a_miss_is_exit_status_1() {
    let folder = room();
    let report =
        cpu_report(folder.path(), &[&OWN_FILES[..], &["--max-iterations", "0"]].concat(), 1);
    assert_eq!(report["results"][0]["good_guesses"]["successes"], 0);
}

#[test]
fn a_scan_that_cannot_be_placed_is_refused() {
    let folder = room();
    let output =
        bench(folder.path(), &["map.pcd", "scan.pcd", "--guess", "500 0 0 0 0 0"]).output();
    assert!(ended(output.unwrap(), 2).1.contains("needs a scan that is localized"));
}

#[test]
fn each_card_is_measured_under_its_own_name_and_swept() {
    let Some(machine) = Emulator::new() else { return };
    let folder = room();
    let mut command = briefly(folder.path(), &OWN_FILES);
    let (output, driver) =
        machine.with("DEVICES", 2).with("SMS", 6).output(command.args(["--plot", "sms.png"]));
    driver.assert_clean();
    let report: Value = serde_json::from_str(&ended(output, 0).0).unwrap();
    let [first, second, cpu] = &report["results"].as_array().unwrap()[..] else { panic!() };
    assert_eq!(
        [&first["gpu"]["name"], &second["gpu"]["name"]],
        ["Emulated GPU 0", "Emulated GPU 1"]
    );
    assert_eq!(first["gpu"]["driver"], "CUDA 12.9");
    assert!(cpu["gpu"].is_null() && first["peak_gpu_memory_bytes"].as_u64() > Some(0));
    assert_eq!(first["paced_while_busy"]["successes"], 1);
    // This driver's green contexts come in pairs of SMs.
    assert_eq!(sizes(&first["sm_sweep"]), [2, 4, 6]);
    assert_eq!(first["sm_sweep"][0]["sm_confinement"], "green context");
    assert!(is_png(&folder.path().join("sms.png")));
}

#[test]
fn another_makers_card_is_measured_beside_the_cpu() {
    let Some(machine) = common::vulkan::machine(common::vulkan::INTEGRATED) else { return };
    let folder = room();
    let output = machine.output(&mut briefly(folder.path(), &OWN_FILES)).0;
    let report: Value = serde_json::from_str(&ended(output, 0).0).unwrap();
    let [card, cpu] = &report["results"].as_array().unwrap()[..] else { panic!("{report}") };
    assert_eq!(
        json!([card["gpu"]["gpu_api"], card["sm_sweep"], cpu["gpu"]]),
        json!(["vulkan", [], null])
    );
    let table = compare(folder.path(), [&report, &report], 0).0;
    assert!(cells(&table, "")[0].ends_with("through vulkan") && !table.contains("SMs"), "{table}");
}

#[test]
fn a_part_of_a_card_is_labelled_as_that() {
    let Some(machine) = Emulator::new() else { return };
    let folder = room();
    let mut command = bench(folder.path(), &OWN_FILES);
    command.args(["--seconds", "0", "--backend", "gpu", "--sm-count", "2"]);
    let (table, _) = ended(machine.cuda_10_1().output(&mut command).0, 0);
    assert_eq!(cells(&table, ""), ["Emulated GPU 0 on 2 of 15 SMs"]);
    assert!(cells(&table, "1")[0].ends_with("ms, capped grid"), "{table}");
}

#[test]
fn a_failing_gpu_is_left_out_or_is_an_error_and_never_passes_for_the_cpu() {
    let Some(machine) = Emulator::new() else { return };
    let machine = machine.with("FAIL_FUNCTION", "cuLaunchKernel").with("FAIL_CALL", 30);
    let folder = room();
    let (out, err) = ended(machine.output(&mut briefly(folder.path(), &OWN_FILES)).0, 0);
    assert!(err.contains("GPU 0 is left out") && err.contains("cuLaunchKernel"), "{err}");
    let report: Value = serde_json::from_str(&out).unwrap();
    assert!(matches!(&report["results"].as_array().unwrap()[..], [cpu] if cpu["gpu"].is_null()));
    ended(machine.output(briefly(folder.path(), &OWN_FILES).args(["--backend", "gpu"])).0, 2);
}

#[test]
fn a_comparison_gives_ratios_and_keeps_text_as_text() {
    let folder = room();
    let mut ours = cpu_report(folder.path(), &OWN_FILES, 0);
    ours["results"][0]["build_ms"] = json!(0.5);
    let mut theirs = ours.clone();
    theirs["results"][0]["build_ms"] = json!(1.25);
    theirs["results"][0]["search"] = Value::Null;
    theirs["results"][0].as_object_mut().unwrap().remove("paced");
    theirs["workload"]["version"] = json!(1);
    theirs["a_later_key"] = json!(true);
    theirs["host"]["cpu"] = json!("a|b\n# <b>[c](d) *e* \u{1b}[2J");
    let (table, _) = compare(folder.path(), [&ours, &theirs], 0);
    assert_eq!(cells(&table, "Map build"), ["0.500 ms", "1.25 ms (2.50x)"]);
    assert_eq!(cells(&table, "Report"), ["a.json", "b.json"]);
    assert_eq!(cells(&table, "Search with no guess, median")[1], "-");
    assert_eq!(cells(&table, "Raw sweep at 10 Hz, median")[1], "-");
    assert_eq!(cells(&table, "")[1], r"a\|b \# \<b\>\[c\](d) \*e\*  \[2J");
    assert!(is_png(&folder.path().join("both.png")));

    let utf16 =
        "\u{feff}".encode_utf16().chain(ours.to_string().encode_utf16().collect::<Vec<_>>());
    fs::write(folder.path().join("a.json"), Vec::from_iter(utf16.flat_map(u16::to_le_bytes)))
        .unwrap();
    let output = bench(folder.path(), &["--compare", "a.json", "b.json"]).output().unwrap();
    assert_eq!(ended(output, 0).0, table);
}

#[test]
fn reports_of_other_workloads_or_formats_are_refused() {
    let folder = room();
    let (folder, ours) = (folder.path(), cpu_report(folder.path(), &OWN_FILES, 0));
    let refusal = |theirs: &Value| compare(folder, [&ours, theirs], 2).1;

    let unthinned = cpu_report(folder, &[&OWN_FILES[..], &["--scan-leaf", "0"]].concat(), 0);
    assert!(refusal(&unthinned).contains("scan_leaf_m is 0.0, not null"));
    let mut rows = Vec::from_iter(io::read_cloud(folder.join("scan.pcd")).unwrap().points().iter());
    rows[7][0] += 0.001;
    io::write_cloud(folder.join("scan.pcd"), &rows.into()).unwrap();
    assert!(refusal(&cpu_report(folder, &OWN_FILES, 0)).contains("(checksum is"));

    let mut later = ours.clone();
    later["workload"]["version"] = json!(3);
    assert!(refusal(&later).contains("version is 3, not 2"));
    assert!(refusal(&json!({"bench_format": 2})).contains("update ndt-match"));
    assert!(refusal(&json!({"status": "localized"})).contains("not a benchmark's report"));
    let cloud = bench(folder, &["--compare", "a.json", "map.pcd"]).output().unwrap();
    assert!(ended(cloud, 2).1.contains("map.pcd: it is not a benchmark's report"));
    let mixed = bench(folder, &["--compare", "a.json", "--sm-count", "2"]).output().unwrap();
    assert!(ended(mixed, 2).1.contains("cannot be used with"));
    assert!(!folder.join("both.png").exists());
}
