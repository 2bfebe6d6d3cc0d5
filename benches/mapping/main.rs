//! Making maps, leaving them and checking them, on simulated drives that set no constant.
//!
//! `cargo bench --bench mapping -- [gpu|cpu] [fit] [made] [odometry] [sites] [edge] [check] [area] [COUNT]`. With no
//! table named, all run. `fit` takes the seeds that are for tuning, and COUNT is how many.

mod checks;
#[path = "../../tests/common/mod.rs"]
mod common;
mod drives;
mod sites;

use std::ops::Range;

use ndt_match::Backend;

const FIT_SEED: u64 = 0;
const TEST_SEED: u64 = 720_000;

type Table = fn(Range<u64>, Backend);

/// With the number of seeds that each takes by default.
const TABLES: [(&str, Table, u64); 6] = [
    ("made", drives::made, 3),
    ("odometry", drives::odometry, 9),
    ("sites", sites::odometry, 144),
    ("edge", drives::edge, 8),
    ("check", checks::against_tracking, 360),
    ("area", checks::square_kilometre, 16),
];

fn main() {
    let (mut backend, mut count, mut first, mut names) =
        (Backend::Auto, None, TEST_SEED, Vec::new());
    for word in std::env::args().skip(1).filter(|word| !word.starts_with('-')) {
        match (word.parse(), word.parse()) {
            (Ok(named), _) => backend = named,
            (_, Ok(given)) => count = Some(given),
            _ if word == "fit" => first = FIT_SEED,
            _ if TABLES.iter().any(|table| table.0 == word) => names.push(word),
            _ => panic!("`{word}` is no back end, table or number"),
        }
    }
    for (name, table, usual) in TABLES {
        if names.is_empty() || names.iter().any(|given| given == name) {
            table(first..first + count.unwrap_or(usual), backend);
            println!();
        }
    }
}
