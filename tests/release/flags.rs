//! Every subcommand and flag, each with its effect, and the exit statuses.

use ndt_match::io::{self, FileKind};
use ndt_match::nalgebra::Point3;
use serde_json::{Value, json};

use crate::command::{Folder, assert_has, number, pose, words};
use crate::common::cases::{Pose, is_within};
use crate::common::emulator::Emulator;
use crate::json::step;
use crate::scenes::{self, assert_at, guess, points, truth};

const MATCH: &str = "map.pcd scan.pcd --backend cpu";
const TRACK: &str = "track map.pcd scans --backend cpu";
const BUILD: &str = "build map.pcd --backend cpu";

#[track_caller]
fn assert_picture(folder: &Folder, name: &str) {
    assert!(std::fs::read(folder.path(name)).unwrap().starts_with(b"\x89PNG"));
}

#[test]
fn help_version_and_errors() {
    let folder = Folder::small_sample();
    for command in ["", "track", "build", "info", "devices", "bench", "simulate"] {
        for help in
            [format!("{command} -h"), format!("{command} --help"), format!("help {command}")]
        {
            assert!(folder.run(&help, 0).contains(&format!("ndt-match {command}")), "{help}");
        }
    }
    for flag in ["-V", "--version"] {
        assert!(folder.run(flag, 0).contains(env!("CARGO_PKG_VERSION")));
    }
    for mistake in ["none.pcd scan.pcd", "map.pcd scan.pcd --no-such-flag", "info none.pcd"] {
        assert_eq!(folder.run(&format!("{mistake} --json"), 2), "");
    }
}

#[test]
fn where_a_match_and_a_track_start() {
    let (folder, twins) =
        (Folder::sample(), Folder::sample().with_cloud("map.pcd", &scenes::twin_streets()));
    for command in [MATCH, &format!("{TRACK} --no-deskew")] {
        let finds_truth = |folder: &Folder, start: &str| {
            assert_at(
                &pose(&folder.objects(&format!("{command} {start}"), 0)[0]["pose"]),
                &truth(),
            );
        };
        finds_truth(&folder, "");
        finds_truth(&twins, &format!("--guess {}", words(&guess())));
        // Too far for an align, and a search of the whole map would find both streets.
        finds_truth(&twins, "--guess 30,0,0,0,0,3 --search-radius 50");
    }
    let folder =
        folder.with_text("two.txt", &format!("# two\n-9 0 500 0 0 0\n{}", words(&guess())));
    let results = folder.objects(&format!("{MATCH} --guesses two.txt"), 1);
    assert_has(&results.into(), json!([{"status": "lost"}, {"status": "localized"}]));
}

#[test]
fn the_alignment_flags_of_a_match_and_a_track() {
    let folder = Folder::sample().with_cloud("one/5.0.pcd", &io::read_cloud(scenes::SCAN).unwrap());
    for command in [MATCH, "track map.pcd one --backend cpu"] {
        let run = |more, status| folder.object(&format!("{command} --resolution 2 {more}"), status);
        let scores = |more| {
            let scores = &run(more, 0)["scores"];
            ["transform_probability", "nvtl", "fitness"].map(|key| number(&scores[key]))
        };
        let all = scores("--guess truth.txt --scores --scan-leaf 0");
        scenes::assert_sample_scores(all);
        assert!((scores("--guess truth.txt --scores --scan-leaf 2")[1] - all[1]).abs() > 0.01);
        let judged = run("--guess -5,0,500,0,0,0 --max-iterations 0", 1);
        assert!(is_within(
            &pose(&judged["pose"]),
            &Pose::translation(-5.0, 0.0, 500.0),
            1e-6,
            1e-4
        ));
        assert_has(&run("--guess truth.txt --max-iterations 0", 0), json!({"iterations": 0}));
        assert_has(&run("--guess -900,0,0,0,0,0 --max-restarts 0", 1), json!({"restarts": 0}));
        assert_ne!(run("--time-limit 0.0001", 1)["status"], "localized");
        assert_eq!(run("--guess guess.txt --time-limit 60", 0)["status"], "localized");
    }
    let unaided = folder.object(&format!("{MATCH} --guess backwards.txt --max-restarts 0"), 1);
    assert_has(&unaided, json!({"restarts": 0}));
}

#[test]
fn the_files_of_a_match_and_a_build() {
    let folder = Folder::sample();
    let expected = truth() * Point3::from(points(scenes::SCAN)[0]);
    for (flag, name) in [("--output", "a"), ("-o", "b")] {
        folder.run(&format!("{MATCH} --guess guess.txt {flag} {name}.ply"), 0);
        let first = Point3::from(points(folder.path(&format!("{name}.ply")))[0]);
        assert!((first - expected).norm() < 0.2, "{first} is not {expected}");
        folder.run(&format!("{BUILD} {flag} {name}.ndt"), 0);
        assert_eq!(io::kind_of(folder.path(&format!("{name}.ndt"))).unwrap(), FileKind::SavedMap);
    }
    folder.run(&format!("{MATCH} --guess guess.txt --plot a.png"), 0);
    assert_picture(&folder, "a.png");
}

#[test]
fn the_flags_of_a_track() {
    let folder = Folder::sample().with_text("times.txt", "7\n7.25\n7.5\n");
    let column = |more: &str, key: &str| {
        let results = folder.objects(&format!("{TRACK} --guess truth.txt {more}"), 0);
        Value::from_iter(results.iter().map(|result| result[key].clone()))
    };
    assert_eq!(column("--times times.txt", "time"), json!([7.0, 7.25, 7.5]));
    assert_eq!(column("--rate 4", "time"), json!([0.0, 0.25, 0.5]));
    assert_eq!(column("--plot a.png", "deskewed")[2], true);
    assert_picture(&folder, "a.png");
    assert_eq!(column("--no-deskew", "deskewed")[2], false);

    let mount = io::parse_pose("-1.5 0 0.5 0 0 1").unwrap();
    let vehicle = truth() * mount.inverse();
    for (flag, name) in [("--output", "a.tum"), ("-o", "b.tum")] {
        let (mount, guess) = (words(&mount), words(&vehicle));
        folder.run(&format!("{TRACK} --mount {mount} --guess {guess} {flag} {name}"), 0);
        let trajectory = folder.text(name);
        let (time_s, last) = trajectory.lines().last().unwrap().split_once(' ').unwrap();
        assert_eq!((time_s.parse(), last.split(' ').count()), (Ok(5.2), 7));
        assert_at(&io::parse_pose(last).unwrap(), &vehicle);
    }

    let bag = "track map.pcd tests/fixtures/bags/layouts.mcap --backend cpu --guess 0,0,500,0,0,0";
    let result = folder.object(&format!("{bag} --max-iterations 0 --topic /hesai"), 1);
    assert!(result["scan"].as_str().unwrap().contains("/hesai"), "{result}");
}

#[test]
fn the_flags_of_the_map_and_the_back_end() {
    let Some(machine) = Emulator::new() else { return };
    let folder = Folder::small_sample().on(machine.with("DEVICES", 2));
    for command in [
        "map.pcd scan.pcd --guess truth.txt",
        "track map.pcd scans --guess truth.txt",
        "build map.pcd --output a.ndt",
    ] {
        let run = |more: &str| folder.objects(&format!("{command} {more}"), 0).remove(0);
        let confined =
            run("--backend gpu --device 1 --sm-count 2 --gpu-memory 16MiB --resolution 2.5");
        let expected = json!({
            "backend": "gpu", "device": "Emulated GPU 1", "fallback": null, "sm_count": 2,
            "sm_confinement": "green context", "resolution": 2.5, "gpu_memory_bytes": "<count>",
            "gpu_api": "cuda",
        });
        assert_has(&confined, expected);
        assert!((1e5..=f64::from(16 << 20)).contains(&number(&confined["gpu_memory_bytes"])));
        let whole = json!({"device": "Emulated GPU 0", "sm_count": 15, "sm_confinement": null});
        assert_has(&run("--resolution 2.5"), whole);
        let fallen = run("--backend auto --gpu-memory 1KiB --resolution 2.5 --threads 1");
        assert_has(&fallen, json!({"backend": "cpu", "fallback": "<text>"}));
        folder.run(&format!("{command} --backend gpu --gpu-memory 1KiB"), 2);
        folder.run(&format!("{command} --threads 0"), 2);
    }
}

#[test]
fn the_flags_of_a_benchmark() {
    let Some(machine) = Emulator::new() else { return };
    let folder = Folder::small_sample().on(machine.with("DEVICES", 2));
    let command = "bench map.pcd scan.pcd --guess guess.txt --seconds 0 --plot a.png \
        --backend gpu --device 1 --sm-count 2 --gpu-memory 64MB --threads 3 --resolution 2.5 \
        --scan-leaf 1 --max-iterations 50 --max-restarts 9 --time-limit 60 --scores";
    let [map, scan] = scenes::small_sample().map(|cloud| cloud.points().len());
    let expected = json!({
        "workload": {
            "map_points": map, "scan_points": scan, "resolution_m": 2.5, "scan_leaf_m": 1.0,
            "max_iterations": 50, "max_restarts": 9, "time_limit_s": 60.0, "scores": true,
        },
        "host": {"threads": 3},
        "results": [{
            "gpu": {
                "name": "Emulated GPU 1", "compute_capability": "7.0", "sm_count": 15,
                "memory_bytes": "<count>", "driver": "CUDA 12.9", "confined_to_sms": 2,
                "budget_bytes": 64_000_000, "gpu_api": "cuda",
            },
            "good_guesses": {"runs": 1, "successes": 1},
            "sm_sweep": [step(json!(2), json!("green context"))],
        }],
    });
    assert_has(&folder.object(command, 0), expected);
    assert_picture(&folder, "a.png");
    folder.run("bench --compare tests/fixtures/release/bench-h100.json --plot b.png", 0);
    assert_picture(&folder, "b.png");
}

#[test]
fn a_simulation_follows_its_seed() {
    let folder = Folder::new();
    folder.run("simulate a", 0);
    folder.run("simulate b --seed 2", 0);
    // The default is 1, which made the sample.
    assert!(points(folder.path("a/scan.pcd")) == points(scenes::SCAN));
    assert!(points(folder.path("b/scan.pcd")) != points(scenes::SCAN));
    folder.run("b/map.pcd b/scan.pcd --guess b/truth.txt --backend cpu", 0);
}
