//! What is written reads back, and never harms the file that was there.

use std::io::Write;

use ndt_match::Cloud;
use ndt_match::io::{
    AtomicFile, PcdEncoding, check_output_path, read_cloud, write_cloud, write_pcd,
};
use ndt_match::nalgebra::Isometry3;

use crate::{assert_refused, floats, rows, scattered, with_file};

#[test]
fn clouds_come_back_exactly() {
    let folder = tempfile::tempdir().unwrap();
    let (pcd, ply) = (folder.path().join("a.pcd"), folder.path().join("a.PLY"));
    for count in [1, 700] {
        let near = Cloud::from(floats(&scattered(count, [4000.0, 0.0, 0.0], [900.0; 3])));
        let far = Cloud::from(scattered(count, [515_000.1, 4_918_000.1, 0.0], [90.0; 3]));
        for cloud in [near, far] {
            let cloud = cloud.with_intensity((0..count).map(|row| row as f32).collect()).unwrap();
            let cloud = cloud
                .with_raw_times((0..count).map(|row| 1.7e9 + row as f64 / 7.0).collect())
                .unwrap();
            for encoding in [PcdEncoding::Ascii, PcdEncoding::Binary, PcdEncoding::BinaryCompressed]
            {
                write_pcd(&pcd, &cloud, encoding).unwrap();
                assert!(read_cloud(&pcd).unwrap() == cloud, "{encoding:?}");
            }
            write_cloud(&ply, &cloud).unwrap();
            assert!(read_cloud(&ply).unwrap() == cloud);
        }
    }
    write_pcd(&pcd, &Cloud::from(Vec::<[f32; 3]>::new()), PcdEncoding::BinaryCompressed).unwrap();
    assert!(read_cloud(&pcd).unwrap().points().is_empty());
}

#[test]
fn a_moved_cloud_has_no_fake_points_and_doubles_only_if_it_needs_them() {
    let scan = Cloud::from(vec![[0.1f32, 0.0, 0.0], [0.0; 3], [f32::INFINITY, 1.0, 1.0]]);
    for (shift_m, size) in [(100.0, "SIZE 4"), (500_000.0, "SIZE 8")] {
        let moved = scan.transformed(&Isometry3::translation(shift_m, 0.0, 0.0));
        with_file("a.pcd", "", |path| {
            write_cloud(path, &moved).unwrap();
            assert!(String::from_utf8_lossy(&std::fs::read(path).unwrap()).contains(size));
            let rows = rows(&read_cloud(path).unwrap());
            assert!((rows[0][0] - shift_m - 0.1).abs() < 1e-4);
            assert!(rows[1..].as_flattened().iter().all(|value| value.is_nan()));
        });
    }
    assert_refused(scan.with_intensity(vec![1.0]), "one a row");
}

#[test]
fn a_bad_output_path_is_known_in_advance() {
    let folder = tempfile::tempdir().unwrap();
    assert_refused(check_output_path(folder.path().join("a.las")), ".pcd or .ply");
    assert_refused(check_output_path(folder.path().join("missing/a.pcd")), "missing/a.pcd");
    check_output_path(folder.path().join("a.pcd")).unwrap();
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn the_old_file_stays_until_the_commit() {
    with_file("a", "old", |path| {
        let mut file = AtomicFile::create(path).unwrap();
        file.write_all(&[b'x'; 200_000]).unwrap();
        assert_eq!(std::fs::read(path).unwrap(), b"old");
        drop(file);
        assert_eq!(std::fs::read(path).unwrap(), b"old");
        assert_eq!(path.parent().unwrap().read_dir().unwrap().count(), 1);
    });
}

#[cfg(target_os = "linux")]
#[test]
fn links_permissions_and_descriptors_survive() {
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::{PermissionsExt, symlink};
    use std::path::Path;

    let replace = |path: &Path| {
        let mut file = AtomicFile::create(path).unwrap();
        file.write_all(b"new").unwrap();
        file.commit().unwrap();
    };
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    with_file("old", "old", |old| {
        let (fresh, link) = (old.with_file_name("fresh"), old.with_file_name("link"));
        replace(&fresh);
        assert_eq!(mode(&fresh), mode(old));

        std::fs::set_permissions(old, PermissionsExt::from_mode(0o640)).unwrap();
        symlink("old", &link).unwrap();
        replace(&link);
        assert!(link.is_symlink());
        assert_eq!((std::fs::read(old).unwrap(), mode(old)), (b"new".to_vec(), 0o640));

        // As /dev/stdout is when the shell appends it to a file.
        let held = std::fs::OpenOptions::new().append(true).open(old).unwrap();
        replace(Path::new(&format!("/dev/fd/{}", held.as_raw_fd())));
        assert_eq!(std::fs::read(old).unwrap(), b"newnew");
    });
}

/// Runs again in a child process whose files cannot grow, as on a full disk.
#[cfg(unix)]
#[test]
fn a_write_that_runs_out_of_room_or_is_killed_leaves_the_old_file() {
    const TARGET: &str = "NDT_MATCH_TEST_TARGET";
    if let Some(path) = std::env::var_os(TARGET) {
        let cloud = Cloud::from(vec![[1.0f32; 3]; 100_000]);
        return assert_refused(write_cloud(path, &cloud), "free space");
    }
    // Unless it is ignored, the limit's signal kills the writer.
    for (trap, survives) in [("trap '' XFSZ;", true), ("", false)] {
        with_file("a.pcd", "old", |path| {
            let output = std::process::Command::new("sh")
                .args(["-c", &format!("{trap} ulimit -c 0; ulimit -f 64; exec \"$0\" \"$1\"")])
                .arg(std::env::current_exe().unwrap())
                .arg("runs_out_of_room")
                .env(TARGET, path)
                .output()
                .unwrap();
            // An emulator cannot start a foreign binary from a shell.
            if output.status.code().is_some_and(|code| code != 0 && code != 101) {
                return crate::common::skip(
                    "way to run this test binary",
                    "NDT_MATCH_REQUIRE_NATIVE",
                );
            }
            assert_eq!(output.status.success(), survives, "{output:?}");
            assert_eq!(std::fs::read(path).unwrap(), b"old");
        });
    }
}
