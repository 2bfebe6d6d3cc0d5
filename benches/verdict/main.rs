//! TEMP
#[path = "../../tests/common/mod.rs"]
mod common;
mod sites;
mod starts;

use ndt_match::calibration::Parameters;
use ndt_match::sim::Rng;
use ndt_match::{Backend, Matcher};
use rayon::prelude::*;
use sites::Source;
use starts::Start;

fn main() {
    let args: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let num = |i: usize| args[i].parse::<u64>().unwrap();
    let data = common::real_data().unwrap();
    let sources: Vec<_> = Source::real(&data)
        .chain(Source::simulated(num(0), num(1)))
        .filter(|s| args.len() < 4 || args[3..].iter().any(|a| a == s.site()))
        .collect();
    let pool: Vec<_> =
        ["hdl", "yard", "livox-narrow", "corridor", "apartment", "kaist", "room", "hall"]
            .map(|n| (n, Source::Real(&data, n, false).load().1.remove(0).cloud))
            .into();
    sources.par_iter().with_max_len(1).for_each(|source| {
        let (map, scans) = source.load();
        let mut config = common::cases::config(if std::env::var("GPU").is_ok() {
            Backend::Gpu
        } else {
            Backend::Cpu
        });
        config.threads = Some(1);
        let matcher = Matcher::new(&map, &config).unwrap();
        let strangers: Vec<_> =
            pool.iter().filter(|it| it.0 != source.site()).map(|it| &it.1).collect();
        let count = num(2) as usize * if matches!(source, Source::Real(..)) { 3 } else { 1 };
        let mut out = String::new();
        let seed = if let Source::Simulated(_, s, _) = source { *s } else { 7 };
        for index in 0..count {
            let mut start =
                Start::new(source, &scans, &strangers, index, &mut Rng::stream(seed, index as u64));
            if start.guess.is_none() && (std::env::var("NOSEARCH").is_ok() || index > 60) {
                continue;
            }
            if std::env::var("LEAF").is_ok() {
                start.options.scan_leaf_m = Some(matcher.resolution_m() / 8.0);
            }
            let began = std::time::Instant::now();
            let trial = start.run(&matcher);
            let ms = began.elapsed().as_secs_f64() * 1e3;
            let found = trial.hypotheses.judge(&Parameters::FITTED);
            let err = |p: &common::cases::Pose| {
                let e = common::cases::error(p, &trial.truth);
                format!("{:.3},{:.2}", e.0, e.1)
            };
            let e = found.map_from_scan.translation.vector - trial.truth.translation.vector;
            let w = (found.map_from_scan.rotation * trial.truth.rotation.inverse()).scaled_axis();
            let cov = if found.is_localized() {
                e.iter()
                    .chain(&w)
                    .chain(&trial.hypotheses.cov())
                    .map(|x| format!("{x:.3e}"))
                    .collect::<Vec<_>>()
                    .join(",")
            } else {
                String::new()
            };
            let rows: Vec<_> = {
                let mut r = trial.hypotheses.rows();
                let w = |v: &[f64; 9]| {
                    6.0 * (v[0] / (1.0 - v[0])).ln() + 1.2 * v[1].ln_1p() + 7.0 * v[2]
                        - v[6].min(8.0)
                };
                r.sort_by(|a, b| w(&b.1).total_cmp(&w(&a.1)));
                r.truncate(14);
                r
            }
            .iter()
            .map(|(p, v)| {
                format!(
                    "{},{},{:.2}",
                    err(p),
                    v.map(|x| format!("{x:.3}")).join(","),
                    common::cases::error(p, &found.map_from_scan).0
                )
            })
            .collect();
            let g = start.guess.map_or("0,0".into(), |g| err(&g));
            out += &format!(
                "{}\t{:?}\t{}{} #{index}\t{}\t{}\t{ms:.2}\t{}\t{}\t{cov}\t{g}\n",
                source.row(),
                trial.kind,
                trial.label,
                if source.is_planar() { " P" } else { "" },
                found.reason_code.map_or("ok", |c| c.as_str()),
                err(&found.map_from_scan),
                found.restarts,
                rows.join(";")
            );
        }
        print!("{out}");
    });
}
