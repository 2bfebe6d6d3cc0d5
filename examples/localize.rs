//! Finds the sample scan with no guess, and then again from that pose.
//!
//!     cargo run --release --example localize

use ndt_match::{Config, Matcher, SearchOptions, io};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let matcher = Matcher::open("data/map.pcd", &Config::default())?;
    let scan = io::read_cloud("data/scan.pcd")?;

    let first = matcher.search(&scan, &SearchOptions::default())?;
    let found = matcher.align(&scan, &first.map_from_scan)?;
    if !found.is_localized() {
        return Err(found.reason.unwrap_or_default().into());
    }
    let position_m = found.map_from_scan.translation;
    println!("localized at {:.2} {:.2} {:.2}", position_m.x, position_m.y, position_m.z);
    Ok(())
}

#[test]
fn it_localizes() {
    main().unwrap();
}
