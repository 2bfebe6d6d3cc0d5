//! Per-point times in files: their names, and those that are stored as bytes.

use crate::binary::pcd_header;
use crate::read;

#[test]
fn a_name_may_end_in_its_unit() {
    let time = |names: &str, values: &str| {
        let text = format!("x y z {names}\n1 2 3 {values}\n2 3 4 {values}\n");
        read("a.txt", text).unwrap().raw_times().map(|times| times[0])
    };
    for name in ["time_offset_ns", "timestamp_us", "t_ms", "OffsetTimeNs", "time_s", "rel_time"] {
        assert_eq!(time(name, "7"), Some(7.0), "{name}");
    }
    assert_eq!(time("time_ns time", "7 8"), Some(8.0));
    // Half of a time is no time.
    assert_eq!(time("time_sec time_nsec", "7 8"), None);
    assert_eq!(time("tag returns", "7 8"), None);
}

#[test]
fn a_pcd_time_of_eight_bytes_is_one_number() {
    let fields = "FIELDS x y z timestamp\nSIZE 4 4 4 1\nTYPE F F F U\nCOUNT 1 1 1 8";
    for (bytes, time) in
        [(81_234_567u64.to_le_bytes(), 81_234_567.0), (1.7e9f64.to_le_bytes(), 1.7e9)]
    {
        let record = [&[0; 12][..], &bytes].concat();
        let packed = [&21u32.to_le_bytes()[..], &20u32.to_le_bytes(), &[19], &record].concat();
        let line = format!("0 0 0 {}\n", bytes.map(|byte| byte.to_string()).join(" "));
        for (data, body) in
            [("binary", record), ("binary_compressed", packed), ("ascii", line.into())]
        {
            let cloud = read("a.pcd", [pcd_header(fields, 1, data), body].concat()).unwrap();
            assert_eq!(cloud.raw_times().unwrap(), [time], "{data}");
        }
    }
    let pair = "FIELDS x y z t\nSIZE 4 4 4 4\nTYPE F F F U\nCOUNT 1 1 1 2";
    let cloud = read("a.pcd", [pcd_header(pair, 1, "ascii"), "1 2 3 4 5\n".into()].concat());
    assert_eq!(cloud.unwrap().raw_times(), None);
}
