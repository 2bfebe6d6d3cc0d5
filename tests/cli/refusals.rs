//! Bad input exits 2, and names its cause.

use crate::{Args, MAP, SCAN, Scratch, TRUTH, run, run_after, run_sample};

fn pcd(points: u64, data: &str, body: &[u8]) -> Vec<u8> {
    let header = format!(
        "VERSION 0.7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\nWIDTH {points}\nHEIGHT 1\n\
         POINTS {points}\nDATA {data}\n"
    );
    [header.as_bytes(), body].concat()
}

/// With 2 GiB of address space, and 5 s of processor time.
fn run_limited(args: Args) -> crate::Ran {
    run_after("ulimit -v 2097152; ulimit -t 5", args)
}

#[test]
fn bad_files_are_refused_as_map_and_as_scan_in_little_memory() {
    let scratch = Scratch::new();
    let block = [100u32.to_le_bytes(), 4_294_967_292u32.to_le_bytes()].concat();
    let pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 742060\n";
    for (file, cause) in [
        (scratch.path("missing.pcd"), "No such file"),
        (scratch.file("a.pcd", ""), "empty"),
        (scratch.file("b.pcd", &std::fs::read(MAP).unwrap()[..50_000]), "cut short"),
        (scratch.file("c.pcd", pcd(4_000_000_000, "binary", &[0; 120])), "4000000000 points"),
        (scratch.file("d.pcd", pcd(4_000_000_000, "ascii", b"1 2 3\n")), "4000000000 points"),
        (
            scratch.file(
                "e.pcd",
                pcd(357_913_941, "binary_compressed", &[block, vec![0; 100]].concat()),
            ),
            "4294967292",
        ),
        (scratch.file("f.pcd", pointer), "Git LFS"),
        (scratch.cloud("g.pcd", vec![[f32::NAN; 3]; 1000]), "NaN"),
        (scratch.cloud("h.pcd", vec![[0f32; 3]; 1000]), "no-returns"),
    ] {
        run_limited(&[&file, &SCAN]).assert_refused(cause);
        run_limited(&[&MAP, &file]).assert_refused(cause);
    }
}

#[test]
fn maps_with_no_voxel_are_refused_in_little_memory() {
    let scratch = Scratch::new();
    let repeated = scratch.cloud("map.pcd", vec![[1f32, 2.0, 3.0]; 100_000]);
    run_limited(&[&repeated, &SCAN]).assert_refused("one point repeated");
    for resolution in ["0", "0.001", "-1", "nan"] {
        run_limited(&[&MAP, &SCAN, &"--resolution", &resolution]).assert_refused("resolution");
    }
    let ran = run_limited(&[&MAP, &SCAN, &"--resolution", &"0.05"]).exits(2);
    let advice = ran.err.split_once("use a resolution of ").unwrap().1.split_once(' ').unwrap().0;
    run_sample(&[&"--resolution", &advice]).exits(0);
}

#[test]
fn malformed_guesses_are_refused() {
    for (guess, cause) in [
        ("1 2 3", "3 numbers"),
        ("1 2 3 a b c", "\"a\" is not a number"),
        ("nan 0 0 0 0 0", "finite"),
        ("0 0 0 0 0 0 0", "quaternion is zero"),
        ("missing.txt", "No such file"),
    ] {
        run(&[&MAP, &SCAN, &"--guess", &guess]).assert_refused(cause);
    }
    let scratch = Scratch::new();
    for (text, cause) in [("# none\n", "no pose"), ("0 0 0 0 0 0\n1 2\n", "line 2")] {
        run(&[&MAP, &SCAN, &"--guesses", &scratch.file("guesses.txt", text)]).assert_refused(cause);
    }
}

#[test]
fn bad_options_are_refused() {
    for (option, value, cause) in [
        ("--backend", "fpga", "auto, gpu, cpu or wgpu"),
        ("--gpu-memory", "lots", "64MiB"),
        ("--threads", "0", "threads"),
        ("--sm-count", "0", "SM count"),
        ("--scan-leaf", "-1", "scan leaf"),
        ("--search-radius", "-1", "search radius"),
        ("--time-limit", "-1", "seconds"),
        ("--guesses", TRUTH, "cannot be used with"),
        ("--guess-sigma", "-1 0.1", "-1 is negative; give standard deviations"),
        ("--guess-sigma", "1 nan", "\"nan\" is not a finite number; give standard deviations"),
        ("--guess-sigma", "1 5deg", "\"5deg\" is not a finite number"),
        ("--guess-sigma", "1", "it has 1 number; give standard deviations"),
        ("--guess-sigma", "1 1 1", "it has 3 numbers"),
        ("--viewpoint", "1 2", "it has 2 numbers; give the sensor's place"),
        ("--viewpoint", "1e12 0 0", "the viewpoint is not a position"),
        ("--mount", "1 2 3", "3 numbers"),
    ] {
        run_sample(&[&option, &value]).assert_refused(cause);
    }
    run(&[&MAP, &SCAN, &"--search-radius", &"5"]).assert_refused("--guess");
    run(&[&MAP, &SCAN, &"--guess-sigma", &"1 0.1"]).assert_refused("--guess <POSE>");
    run_sample(&[&"--guess-sigma", &"1 0.1", &"--search-radius", &"5"])
        .assert_refused("cannot be used with");
    run_sample(&[&"--mount", &"3 0 0 0 0 0", &"--search-radius", &"-1"])
        .assert_refused("search radius of -1");
    run(&[&MAP, &SCAN, &"--max-iterations", &"0"]).assert_refused("--guess");
    run(&[&MAP]).assert_refused("<SCAN>");
    run(&[]).assert_refused("Usage");
    assert!(run(&[&"--help"]).exits(0).out.contains("Exit status"));
}

#[test]
fn a_damaged_saved_map_is_refused() {
    let scratch = Scratch::new();
    let mut bytes = std::fs::read(scratch.saved_map()).unwrap();
    run(&[&scratch.file("a.ndt", &bytes[..bytes.len() - 1]), &SCAN]).assert_refused("cut short");
    bytes[100_000] ^= 4;
    run(&[&scratch.file("b.ndt", bytes), &SCAN]).assert_refused("damaged");
}

#[test]
fn control_characters_never_reach_the_terminal() {
    let name = "a\u{1b}]0;b\u{7}\r\u{9b}\u{202e}";
    let scratch = Scratch::new();
    let cloud = scratch.file("a.csv", "x,y,z,\u{9b}2J\u{202e}\n1,2,3,4\n");
    for ran in [
        run(&[&name, &SCAN]).exits(2),
        run(&[&format!("--{name}")]).exits(2),
        run(&[&"build", &MAP, &"--output", &scratch.path(name)]).exits(0),
        run(&[&"info", &cloud]).exits(0),
        run(&[&"info", &cloud, &"--json"]).exits(0),
    ] {
        let is_active =
            |letter: char| (letter.is_control() && letter != '\n') || letter == '\u{202e}';
        assert!(!ran.out.contains(is_active) && !ran.err.contains(is_active), "{ran:?}");
    }
}

#[test]
fn a_remedy_names_the_flag_where_the_library_names_a_setting() {
    let (scratch, bag) = (Scratch::new(), "tests/fixtures/bags/layouts.mcap");
    let scan = scratch.file("scan.pcd", std::fs::read(SCAN).unwrap());
    let scans = scan.parent().unwrap();
    run(&[&"track", &MAP, &bag]).assert_refused("choose one with --topic");
    run(&[&"track", &MAP, &bag, &"--topic", &"/none"]).assert_refused("give --topic one of");
    run(&[&"track", &MAP, &scans, &"--topic", &"/points"]).assert_refused("drop --topic");
    run(&[&bag, &SCAN]).assert_refused("to `ndt-match track`");
    run(&[&MAP, &bag]).assert_refused("to `ndt-match track`");
    let tracked = run(&[&"track", &MAP, &scans, &"--guess", &TRUTH]).exits(0);
    tracked.says("give --times or --rate").says("(--no-deskew)");
}
