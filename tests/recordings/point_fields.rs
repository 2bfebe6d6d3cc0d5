//! `PointField.count`.

use byteorder::{BigEndian, LittleEndian};
use ndt_match::recording::{Message, decode};

/// The time of a point at 0,0,0 that ends in `bytes`, which a field of this type and count holds.
fn time(name: &str, (datatype, count): (u8, u32), bytes: &[u8], is_big: bool) -> Option<f64> {
    let fields =
        vec![("x", 0u32, 7u8, 1u32), ("y", 4, 7, 1), ("z", 8, 7, 0), (name, 12, datatype, count)];
    let data = [&[0; 12], bytes].concat();
    let step = data.len() as u32;
    let message = ((1, 0u32, "lidar"), 1u32, 1u32, fields, is_big, step, step, data, true);
    let bytes = match is_big {
        true => [vec![0; 4], cdr_encoding::to_vec::<_, BigEndian>(&message).unwrap()],
        false => [vec![0, 1, 0, 0], cdr_encoding::to_vec::<_, LittleEndian>(&message).unwrap()],
    };
    let Message::Scan(scan) = decode("sensor_msgs/PointCloud2", "cdr", &bytes.concat()).unwrap()
    else {
        panic!("it is no scan")
    };
    scan.cloud.raw_times().map(|times| times[0])
}

#[test]
fn a_time_that_is_stored_as_bytes_is_one_number() {
    const EPOCH_NS: u64 = 1_780_000_000_050_000_128;
    assert_eq!(time("timestamp", (2, 8), &EPOCH_NS.to_le_bytes(), false), Some(EPOCH_NS as f64));
    assert_eq!(time("timestamp", (2, 8), &EPOCH_NS.to_be_bytes(), true), Some(EPOCH_NS as f64));
    assert_eq!(time("t", (1, 8), &(-5_000_000i64).to_le_bytes(), false), Some(-5e6));
    assert_eq!(time("t", (2, 8), &(-0.05f64).to_le_bytes(), false), Some(-0.05));
    assert_eq!(time("time_offset_ns", (2, 4), &99_000_000u32.to_le_bytes(), false), Some(99e6));
    assert_eq!(time("t", (2, 2), &300u16.to_le_bytes(), false), Some(300.0));
    // Many drivers leave the count at 0.
    assert_eq!(time("t", (6, 0), &7u32.to_le_bytes(), false), Some(7.0));
}

#[test]
fn several_numbers_or_too_few_bytes_are_no_time() {
    for (kind, bytes) in [((6, 2), 8), ((7, 3), 12), ((2, 3), 3), ((2, 8), 4), ((8, u32::MAX), 8)] {
        assert_eq!(time("t", kind, &vec![1; bytes], false), None, "{kind:?}");
    }
}
