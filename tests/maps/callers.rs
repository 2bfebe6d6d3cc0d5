//! Callers that share a matcher: from their own thread pool, far apart, or with little time.

use std::ops::ControlFlow;
use std::time::Duration;

use ndt_match::{Backend, Error, Matcher, ReasonCode, SearchOptions};
use rayon::prelude::*;

use crate::common::hangs::under_time_out;
use crate::common::tiles::shifted;
use crate::windows::{SITES, indexed_tiles, lazy, streets};
use crate::{config_2m, localize, scan, street, truth};

#[test]
fn the_callers_own_rayon_pool_may_align_while_windows_are_built() {
    under_time_out(|| {
        let sites = Vec::from_iter((0..4u8).map(|site| [1000.0 * f32::from(site), 0.0]));
        let streets = sites.iter().flat_map(|&site| shifted(&street(), site));
        let (folder, scan) = (indexed_tiles(&Vec::from_iter(streets)), scan());
        let mut config = lazy(config_2m(Backend::Cpu));
        config.threads = Some(8);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
        for _ in 0..4 {
            let matcher = Matcher::open(folder.path(), &config).unwrap();
            let visit = |index: usize| _ = localize(&matcher, &scan, &truth(sites[index % 4]));
            pool.install(|| (0..32).into_par_iter().with_max_len(1).for_each(visit));
        }
    });
}

#[test]
fn callers_far_apart_and_a_search_leave_each_other_their_windows() {
    let folder = indexed_tiles(&[streets(), shifted(&street(), [3000.0; 2])].concat());
    let matcher = Matcher::open(folder.path(), &lazy(config_2m(Backend::Cpu))).unwrap();
    let visit_both = || SITES.map(|site| localize(&matcher, &scan(), &truth(site)));
    let poses = visit_both();
    let mut options = SearchOptions::default();
    options.around = Some((truth([3000.0; 2]), 5.0));
    assert!(matcher.search(&scan(), &options).unwrap().is_localized());
    // A window that was evicted could not be built again.
    folder.close().unwrap();
    for _ in 0..3 {
        assert_eq!(visit_both(), poses);
    }
}

#[test]
fn a_search_stops_within_its_first_batch_of_seeds() {
    let matcher = Matcher::new(&street(), &config_2m(Backend::Cpu)).unwrap();
    let (scan, mut options) = (scan(), SearchOptions::default());
    let mut reports = Vec::new();
    let mut note = |done: f64| {
        reports.push(done);
        ControlFlow::Continue(())
    };
    assert!(matcher.search_with_progress(&scan, &options, &mut note).unwrap().is_localized());
    assert!(reports.is_sorted() && reports.last() == Some(&1.0), "{reports:?}");
    assert!(reports.len() > 10, "{reports:?}");

    const LIMIT: Duration = Duration::from_millis(300);
    options.align.time_limit = Some(LIMIT);
    for last in [1, 3, 6, 10] {
        let mut count = 0;
        let mut cancel = |_| {
            count += 1;
            if count < last { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        let cancelled = matcher.search_with_progress(&scan, &Default::default(), &mut cancel);
        assert!(matches!(cancelled, Err(Error::Cancelled)) && count == last);

        let mut count = 0;
        let mut dawdle = |_| {
            count += 1;
            std::thread::sleep(if count == last { LIMIT } else { Duration::ZERO });
            ControlFlow::Continue(())
        };
        let found = matcher.search_with_progress(&scan, &options, &mut dawdle).unwrap();
        assert_eq!(found.reason_code, Some(ReasonCode::CutShort));
        // Only the report of the end may follow.
        assert!(count <= last + 1, "{count}");
    }
}

#[cfg(unix)]
#[test]
fn a_search_with_a_time_limit_does_not_wait_for_a_window() {
    under_time_out(|| {
        let folder = indexed_tiles(&shifted(&street(), SITES[1]));
        let matcher = Matcher::open(folder.path(), &lazy(config_2m(Backend::Cpu))).unwrap();
        // Opening a pipe blocks until it has a writer.
        let tile = folder.path().join("350_-450.pcd");
        std::fs::remove_file(&tile).unwrap();
        assert!(std::process::Command::new("mkfifo").arg(&tile).status().unwrap().success());
        let mut options = SearchOptions::default();
        options.around = Some((truth(SITES[1]), 5.0));
        options.align.time_limit = Some(Duration::from_millis(500));
        let found = matcher.search(&scan(), &options).unwrap();
        assert_eq!(found.reason_code, Some(ReasonCode::CutShort));
        drop(std::fs::OpenOptions::new().write(true).open(&tile).unwrap());
    });
}
