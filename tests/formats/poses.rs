//! Guesses, matrices and times.

use ndt_match::io::{parse_pose, read_pose, read_poses, read_times};
use ndt_match::nalgebra::{Isometry3, UnitQuaternion, Vector3};

use crate::{assert_refused, with_file};

fn expected() -> Isometry3<f64> {
    let about = |axis, angle| UnitQuaternion::from_axis_angle(&axis, angle);
    let rotation = about(Vector3::z_axis(), 2.5)
        * about(Vector3::y_axis(), -0.2)
        * about(Vector3::x_axis(), 0.1);
    Isometry3::from_parts([-1.5, 4_918_357.75, 3.0].into(), rotation)
}

#[track_caller]
fn assert_near(pose: Isometry3<f64>, tolerance: f64) {
    assert!((pose.to_matrix() - expected().to_matrix()).amax() < tolerance, "{pose}");
    assert!((pose.rotation.norm() - 1.0).abs() < 1e-12);
}

fn matrix(rows: usize, decimals: usize) -> String {
    let matrix = expected().to_matrix();
    let row =
        |row| Vec::from_iter(matrix.row(row).iter().map(|value| format!("{value:.decimals$}")));
    (0..rows).map(|index| row(index).join(" ") + "\n").collect()
}

#[test]
fn a_pose_may_be_typed_in_any_usual_way() {
    let [x, y, z, w] = (expected().rotation.coords * -2.0).into();
    for text in [
        "-1.5 4918357.75 3 0.1 -0.2 2.5",
        "-1.5,4918357.75,3,0.1,-0.2,2.5",
        " [-1.5, 4918357.75, 3,  0.1 -0.2 2.5] ",
        "(-1.5, 4918357.75, 3, 0.1, -0.2, 2.5)",
        "-1.5,4918357.75,3 0.1,-0.2,2.5",
        "-1,5 4918357,75 3 0,1 -0,2 2,5",
        &format!("-1.5 4918357.75 3 {x} {y} {z} {w}"),
        &matrix(3, 12),
        &matrix(4, 12),
    ] {
        assert_near(parse_pose(text).unwrap(), 1e-9);
        assert_near(with_file("pose", text, |path| read_pose(path)).unwrap(), 1e-9);
    }
    let printed = format!("# truth\n[[{}]]", matrix(4, 3).trim().replace('\n', "]\n [ "));
    assert_near(with_file("pose", printed, |path| read_pose(path)).unwrap(), 1e-3);
}

#[test]
fn what_is_no_pose_is_refused() {
    for (text, cause) in [
        ("", "0 numbers"),
        ("1 2 3", "3 numbers"),
        ("1,5 2,5 3,5", "3 numbers"),
        ("1 2 3 0 0 east", "\"east\""),
        ("1 2 3 0 0 nan", "finite"),
        ("1,2,,0,0,0", "finite"),
        ("1 2 3 0 0 0 0", "quaternion is zero"),
        ("2 0 0 0 0 2 0 0 0 0 2 0", "not rigid"),
        ("-1 0 0 0 0 1 0 0 0 0 1 0", "not rigid"),
        ("1 0 0 0 0 1 0 0 0 0 1 0 5 6 7 1", "last row"),
    ] {
        assert_refused(parse_pose(text), cause);
    }
    assert_refused(
        with_file("two", "1 2 3 0 0 0\n1 2 3 0 0 0\n", |path| read_pose(path)),
        "not one pose",
    );
    for (text, cause) in [
        ("1 2 3 0 0 0\n1 2 3 0 0\n", "line 2"),
        ("1 2\n1 2 3 0 0 0\n", "line 1"),
        ("1,2,3,0,0,0\n#DIV/0!,2,3,0,0,0\n", "line 2"),
        ("1 2 3 0 0 0\nnot a guess\n", "line 2"),
        ("# none\n", "no pose"),
    ] {
        assert_refused(with_file("guesses", text, |path| read_poses(path)), cause);
    }
}

#[test]
fn guess_files_may_have_comments_names_and_mixed_forms() {
    let yaw_deg = 2.5f64.to_degrees();
    let line = "-1.5 4918357.75 3 0.1 -0.2 2.5";
    for text in [
        format!("\u{feff}# guesses\r\n{line} # first\r\n\r\n{}", matrix(3, 12).replace('\n', " ")),
        format!("{line}\n{}\n", line.replace(' ', ",")),
        format!("{}\n{line}\n", line.replace(' ', ", ")),
        format!(
            "Yaw (deg);Pitch;Roll;X;Y;Z\n{}",
            format!("{yaw_deg};-0.2;0.1;-1.5;4918357.75;3\n").repeat(2)
        ),
    ] {
        let poses = with_file("guesses", text, |path| read_poses(path)).unwrap();
        assert_eq!(poses.len(), 2);
        poses.into_iter().for_each(|pose| assert_near(pose, 1e-9));
    }
}

#[test]
fn a_trajectory_has_a_time_and_a_pose_on_each_line() {
    let read = |text: &str| with_file("path", text, |path| ndt_match::io::read_trajectory(path));
    let expected = [(0.5, parse_pose("1 2 3 0 0 0.6 0.8").unwrap())];
    for text in [
        "0.5 1 2 3 0 0 0.6 0.8",
        "# timestamp tx ty tz qx qy qz qw\r\n0.5 1 2 3 0 0 0.6 0.8\r\n",
        "id,x,y,z,qw,qx,qy,qz,time\n7,1,2,3,0.8,0,0,0.6,0.5\n",
    ] {
        assert_eq!(read(text).unwrap(), expected, "{text}");
    }
    assert_refused(read("1 2 3 0 0 0 1"), "line 1: it has 7 numbers");
    assert_refused(read("0 0 0 0 1 1 2 3"), "unit length");
    assert_refused(read("2 0 0 0 0 0 0 1\n1 0 0 0 0 0 0 1"), "line 2: 1 s follows 2 s");
}

#[test]
fn times_are_the_first_column() {
    for text in [
        "5.000000e-01\n1.500000e+00\n",
        "# t x y z\n0.5 1 2 3\n1.5 1 2 3\n",
        "time,file\n0.500,a.pcd\n1.500,b.pcd\n",
        "0.500,3\n1.500,4\n",
        "0,5\r\n1,5\r\n",
        "1970-01-01 00:00:00.500000000\n1970-01-01T00:00:01.5Z\n",
    ] {
        assert_eq!(
            with_file("times", text, |path| read_times(path)).unwrap(),
            [0.5, 1.5],
            "{text}"
        );
    }
    assert_refused(with_file("times", "0.5\nsoon\n1.5\n", |path| read_times(path)), "line 2");
}

#[test]
fn a_line_of_a_tum_trajectory_is_a_pose() {
    let [x, y, z, w] = expected().rotation.coords.into();
    let line = format!("1780000000.25 -1.5 4918357.75 3 {x} {y} {z} {w}");
    assert_near(parse_pose(&line).unwrap(), 1e-9);
    assert_near(with_file("pose.tum", &line, |path| read_pose(path)).unwrap(), 1e-9);
    let poses = with_file("path.tum", format!("{line}\n{line}\n"), |path| read_poses(path));
    assert_near(poses.unwrap()[1], 1e-9);
    assert_refused(parse_pose("1 2 3 0 0 0 1 17"), "not of unit length");
}

#[test]
fn dates_are_read_right_or_refused_by_their_line() {
    const MARCH_4_S: f64 = 1_709_546_400.25;
    let read = |line: &str| {
        let later = line.replace(":00:00", ":00:01");
        with_file("times.csv", format!("time\n{line}\n{later}\n-----\n"), |path| read_times(path))
    };
    for line in [
        "4 Mar 2024 10:00:00.250,s0.pcd",
        "04-MAR-2024 10:00:00.25",
        "4 March 2024 10:00:00.250\t17",
        "\"Mar 4, 2024 10:00:00.250\",17",
        "Mon, 04 Mar 2024 10:00:00.250 GMT",
        "Mon Mar  4 10:00:00.250 2024",
        "2024/03/04 10:00:00.250",
        "2024-03-04,10:00:00.250,17",
        "2024-03-04 10:00:00,250;17",
        "2024-03-04T11:00:00.250+01:00",
        "2024-03-04T10:00:00.250Z 17",
        "2024-03-04 10:00:00.250 -12.50 3",
        "2024-03-04 10:00:00.250 AM",
        "04.03.2024 10:00:00.250",
    ] {
        assert_eq!(read(line).expect(line), [MARCH_4_S, MARCH_4_S + 1.0], "{line}");
    }
    assert_eq!(read("2024-03-04 1:00:00.250 PM").unwrap()[0], MARCH_4_S + 3.0 * 3600.0);
    for line in [
        "04/03/2024 10:00:00.250",
        "4 März 2024 10:00:00.250",
        "4 Mar 24 10:00:00.250",
        "20240304 10:00:00.250",
        "7,2024-03-04 10:00:00.250",
        "10:00:00.250",
        "2024-03-04 10:00:00,250",
    ] {
        assert_refused(read(line), "line 2");
    }
    assert_eq!(read("2024-03-04 10:00:00,17_a.pcd").unwrap()[0], MARCH_4_S.floor());
    assert_eq!(read("1709546400.25 10:00:00").unwrap()[0], MARCH_4_S);
}
