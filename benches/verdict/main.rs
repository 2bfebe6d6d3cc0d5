//! Fits the verdict's parameters, and counts how often it errs on sites and seeds that set none.
//!
//! `cargo bench --bench verdict [-- fit|twins|thinned] [gpu|cpu] [SITES]`. It tests SITES sites of each
//! family, 96 by default, and fits on a quarter as many others. `fit` stops after the fit. `twins`
//! compares the GPU's statuses with the CPU's. `thinned` takes Autoware's scans.
//! The real sites need the folder of real data.

#[path = "../../tests/common/mod.rs"]
mod common;
mod fit;
mod sites;
mod starts;
mod table;
mod thinned;

use std::collections::BTreeMap;

use ndt_match::calibration::Parameters;
use ndt_match::sim::Rng;
use ndt_match::{Backend, Cloud, Matcher};
use rayon::prelude::*;

use fit::Fitter;
use sites::Source;
use starts::{Kind, Start, Trial};
use table::Outcome;

/// The first seeds of the sites and starts that are fitted on, and of those that are tested.
const FIT_SEED: u64 = 0;
const TEST_SEED: u64 = 200_000;
const KINDS: [(&str, Kind); 5] = [
    ("Within 1 m and 10°", Kind::Near),
    ("Within its σ", Kind::Stated),
    ("Further off", Kind::Far),
    ("No guess", Kind::NoGuess),
    ("Another place's scan", Kind::Stranger),
];

struct Bench<'a> {
    real: Vec<Source<'a>>,
    /// A scan of each of a few sites.
    strangers: Vec<(&'static str, Cloud)>,
}

impl<'a> Bench<'a> {
    fn new(real: Vec<Source<'a>>) -> Self {
        let distinct = real.iter().copied().filter(Source::is_distinct);
        let sources = distinct.chain(Source::simulated(999_001, 1));
        let strangers =
            sources.map(|source| (source.site(), source.load().1.remove(0).cloud)).collect();
        Self { real, strangers }
    }

    /// `take` of the trials of each start, one on each of the `backends`.
    fn run<T: Send>(
        &self,
        seed: u64,
        sites: u64,
        backends: &[Backend],
        take: impl Fn(&Source<'_>, Vec<Trial>) -> T + Sync,
    ) -> Vec<(Source<'a>, Vec<T>)> {
        let sources: Vec<_> =
            self.real.iter().copied().chain(Source::simulated(seed, sites)).collect();
        let of_source = |(number, source): (usize, &Source<'a>)| {
            let (map, scans) = source.load();
            let open = |&backend| {
                let mut config = common::cases::config(backend);
                config.threads = Some(1);
                Matcher::new(&map, &config).unwrap()
            };
            let matchers: Vec<_> = backends.iter().map(open).collect();
            let others = self.strangers.iter().filter(|(site, _)| source.differs_from(site));
            let strangers: Vec<_> = others.map(|(_, cloud)| cloud).collect();
            let count = if source.is_simulated() { 120 } else { 20 * sites.div_ceil(2) as usize };
            let of_start = |index: usize| {
                let rng = &mut Rng::stream(seed + number as u64, index as u64);
                let start = Start::new(source, &scans, &strangers, index, rng);
                take(source, matchers.iter().map(|matcher| start.run(source, matcher)).collect())
            };
            (*source, (0..count).map(of_start).collect())
        };
        sources.par_iter().enumerate().with_max_len(1).map(of_source).collect()
    }

    /// The parameters that each site's absence gives.
    fn fit(&self, sites: u64, backend: Backend) -> BTreeMap<&'static str, Parameters> {
        let mut by_site = BTreeMap::<_, Vec<_>>::new();
        for (source, trials) in
            self.run(FIT_SEED, sites, &[backend], |_, mut trials| trials.remove(0))
        {
            by_site.entry(source.site()).or_default().extend(trials);
        }
        let by_site = Vec::from_iter(by_site);
        let mut fitter = Fitter::new(&by_site);
        let fitted = fitter.fit(None);
        println!("On all sites: {fitted:?}\nIn use: {:?}", Parameters::FITTED);
        let held_out = by_site.iter().map(|(site, _)| (*site, fitter.fit(Some(site))));
        let held_out: BTreeMap<_, _> = held_out.collect();
        for (site, parameters) in held_out.iter().filter(|(_, parameters)| **parameters != fitted) {
            println!("Without {site}: {parameters:?}");
        }
        held_out
    }

    /// A simulated site is new, and gets the parameters in use. A real one gets those without it.
    fn test(&self, sites: u64, backend: Backend, held_out: &BTreeMap<&str, Parameters>) {
        let all = self.run(TEST_SEED, sites, &[backend], |source, trials| {
            let without = Outcome::new(
                &format!("held out: {}", source.row()),
                &trials[0],
                &held_out[source.site()],
            );
            (
                source
                    .is_simulated()
                    .then(|| Outcome::new(&source.row(), &trials[0], &Parameters::FITTED)),
                without,
            )
        });
        let (mut rows, mut pools) =
            (BTreeMap::<_, Vec<_>>::new(), [Vec::new(), Vec::new(), Vec::new()]);
        for (source, outcomes) in &all {
            for (in_use, without) in outcomes {
                let shown = in_use.as_ref().unwrap_or(without);
                rows.entry((in_use.is_none(), source.row())).or_default().push(shown);
                pools[usize::from(in_use.is_none())].push(shown);
                pools[2].extend(in_use.as_ref().map(|_| without));
            }
        }
        println!("\n{}", table::BY_SITE);
        rows.iter()
            .for_each(|((_, name), outcomes)| println!("{}", table::site_row(name, outcomes)));
        let names = ["**simulated**", "**real**", "simulated, each family left out of its fit"];
        names
            .iter()
            .zip(&pools)
            .for_each(|(name, pool)| println!("{}", table::site_row(name, pool)));
        println!("\n{}", table::BY_KIND);
        for (place, pool) in ["simulated", "real"].iter().zip(&pools) {
            for (name, kind) in KINDS {
                println!("{}", table::kind_row(&format!("{name}, {place}"), kind, pool));
            }
        }
    }

    fn twins(&self, sites: u64) {
        let all = self.run(TEST_SEED, sites, &[Backend::Gpu, Backend::Cpu], |_, trials| {
            let [gpu, cpu] =
                [0, 1].map(|index| trials[index].hypotheses.judge(&Parameters::FITTED).status);
            (trials[0].kind, gpu == cpu)
        });
        for (name, kind) in KINDS {
            let starts = all.iter().flat_map(|(_, starts)| starts).filter(|(of, _)| *of == kind);
            let same = starts.clone().filter(|(_, is_same)| *is_same).count();
            println!("{name}: the same status in {same} of {}", starts.count());
        }
    }
}

fn main() {
    let (mut backend, mut sites, mut part) = (Backend::Auto, 96, String::new());
    for word in std::env::args().skip(1).filter(|word| !word.starts_with('-')) {
        match (word.parse(), word.parse()) {
            (Ok(named), _) => backend = named,
            (_, Ok(count)) => sites = count,
            _ => part = word,
        }
    }
    let data = common::real_data();
    let bench = Bench::new(data.iter().flat_map(|data| Source::real(data)).collect());
    match part.as_str() {
        "twins" => bench.twins(sites),
        "thinned" => thinned::table(TEST_SEED..TEST_SEED + sites, backend),
        "fit" => _ = bench.fit(sites.div_ceil(4), backend),
        _ => bench.test(sites, backend, &bench.fit(sites.div_ceil(4), backend)),
    }
}
