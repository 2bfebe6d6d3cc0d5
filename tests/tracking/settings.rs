//! The settings file.

use std::time::Duration;

use ndt_match::nalgebra::Vector3;
use ndt_match::{TrackerOptions, io};

fn read(options: &mut TrackerOptions, text: &str) -> ndt_match::Result<()> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    options.read_settings(&file)
}

#[test]
fn every_key_sets_its_field() {
    let text = "\u{feff}# A van\r\n\
        vehicle_from_sensor: [1, 0, 2, 0, 0, 0.5]\r\n\
        vehicle_from_imu: 0 0 -1 1 0 0 0  # upside down\n\
        antenna_m:\n  - -1\n  - 0\n  - 2\n\
        noise:\n\tfix_m: 2\n\todometry_m: 1e-2\n\
        gyro_unit_rad_s: 0.01745\naccelerometer_unit_m_s2: \"9.8\"\n\
        max_delay_s: 1\nmax_age_s: .inf\ndeskew: no\nplanar: True\ntime_limit_s: 0.25";
    let [mut options, mut expected] = [(); 2].map(|()| TrackerOptions::default());
    read(&mut options, text).unwrap();
    expected.vehicle_from_sensor = io::parse_pose("1 0 2 0 0 0.5").unwrap();
    expected.vehicle_from_imu = io::parse_pose("0 0 -1 1 0 0 0").unwrap();
    expected.antenna_m = Vector3::new(-1.0, 0.0, 2.0);
    (expected.noise.fix_m, expected.noise.odometry_m) = (2.0, 0.01);
    (expected.gyro_unit_rad_s, expected.accelerometer_unit_m_s2) = (0.01745, 9.8);
    (expected.max_delay_s, expected.max_age_s) = (1.0, f64::INFINITY);
    (expected.deskew, expected.align.planar) = (false, true);
    expected.align.time_limit = Some(Duration::from_millis(250));
    assert_eq!(options, expected);
    for empty in ["", "# nothing\n", "---\n", "{}", "noise:\n"] {
        read(&mut options, empty).unwrap();
        assert_eq!(options, expected);
    }
}

#[test]
fn a_mistake_is_named_with_its_line_and_changes_nothing() {
    for (mistake, named) in [
        ("max_delay: 1", "line 2: the key \"max_delay\" is unknown; the keys are vehicle_from"),
        ("noise: {fix: 1}", "\"noise.fix\" is unknown; the noises are "),
        ("fix_m: 1", "indent it under \"noise:\""),
        ("planar: true", "line 2: \"planar\" is listed twice"),
        ("noise:\n  fix_m: 1\n  fix_m: 2", "line 4: \"noise.fix_m\" is listed twice"),
        ("noise:\n  fix_m: -1", "line 3: the noise `fix_m` is -1"),
        ("noise: 3", "list the noises under it"),
        ("max_delay_s: 0,5", "`max_delay_s` is \"0,5\"; give one number"),
        ("max_delay_s:", "`max_delay_s` is \"\""),
        ("time_limit_s: -1", "give 0 s or more"),
        ("deskew: maybe", "give true or false"),
        ("antenna_m: [1, 2]", "give [x, y, z]"),
        ("vehicle_from_imu: [1, 2, 3]", "line 2: \"1 2 3\" is not a pose"),
        ("vehicle_from_imu: {x: 1}", "is not a pose"),
        ("deskew = false", "write a line of \"key: value\""),
    ] {
        let mut options = TrackerOptions::default();
        let error = read(&mut options, &format!("planar: true\n{mistake}\n")).unwrap_err();
        assert!(error.to_string().contains(named), "{mistake}: {error}");
        assert_eq!(options, TrackerOptions::default());
    }
    for other in ["planar true", "- planar\n- true"] {
        assert!(read(&mut TrackerOptions::default(), other).is_err(), "{other}");
    }
}
