//! A program that depends on the crate, for `.ci/dependents`. It runs with a stub as its only driver.

use ndt_match::{Config, Matcher, io};

fn main() -> ndt_match::Result<()> {
    let matcher = Matcher::open("data/map.pcd", &Config::default())?;
    let (scan, truth) = (io::read_cloud("data/scan.pcd")?, io::read_pose("data/truth.txt")?);
    assert!(matcher.align(&scan, &truth)?.is_localized());
    let fallback = matcher.info().fallback;
    assert!(fallback.as_ref().is_none_or(|why| why.contains("stub")), "{fallback:?}");
    Ok(())
}
