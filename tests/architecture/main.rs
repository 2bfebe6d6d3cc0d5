//! The rules of docs/architecture.md, whose table of layers is read here.

mod modules;

// Compiled outside the crate, where nothing but the public API is in reach.
#[allow(dead_code)]
#[path = "../../src/tools/cli/mod.rs"]
mod cli;

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use modules::{Crate, Segments};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Lowest first.
fn layers() -> Vec<String> {
    let page = fs::read_to_string(Path::new(ROOT).join("docs/architecture.md")).unwrap();
    let rows = page.lines().filter_map(|line| line.strip_prefix("| `src/")?.split_once("/` |"));
    rows.map(|(layer, _)| layer.to_owned()).collect()
}

/// The imports of the crate in `src` that break a rule.
fn violations(src: &Path) -> BTreeSet<String> {
    let (layers, imports) = (layers(), Crate::read(src).imports());
    let rank = |module: &Segments| layers.iter().position(|layer| module.first() == Some(layer));
    let is_back_end = |module: &Segments| {
        module.len() > 1 && module[0] == "backend" && src.join("backend").join(&module[1]).is_dir()
    };
    // Each import between two entries of one folder, as those entries.
    let entries = |(from, to): &(Segments, Segments)| {
        let depth = from.iter().zip(to).position(|(from, to)| from != to)?;
        Some((from[..=depth].to_vec(), to[..=depth].to_vec()))
    };
    let edges: BTreeSet<_> = imports.iter().filter_map(entries).collect();

    let mut found = BTreeSet::new();
    for import @ (from, to) in &imports {
        // The root is in no layer: it only re-exports.
        let Some((from_rank, to_rank)) = rank(from).zip(rank(to)) else { continue };
        let may_choose = ["backend", "matcher", "tools", "bindings"].contains(&from[0].as_str());
        let is_inside = from.get(..2) == to.get(..2) || from == &["backend"];
        let rule = if to_rank > from_rank {
            "upward"
        } else if (to[0] == "backend" && !may_choose) || (is_back_end(to) && !is_inside) {
            "back end"
        } else if entries(import).is_some_and(|(a, b)| a.len() > 1 && reaches(&edges, &b, &a)) {
            "circle"
        } else {
            continue;
        };
        found.insert(format!("{rule}: {} imports {}", from.join("::"), to.join("::")));
    }
    found
}

fn reaches(edges: &BTreeSet<(Segments, Segments)>, from: &Segments, goal: &Segments) -> bool {
    let (mut seen, mut waiting) = (BTreeSet::new(), vec![from]);
    while let Some(at) = waiting.pop() {
        let next = edges.iter().filter(|(from, to)| from == at && seen.insert(to));
        waiting.extend(next.map(|(_, to)| to));
    }
    seen.contains(goal)
}

#[test]
fn no_import_goes_upward_in_a_circle_or_into_a_back_end() {
    let found = violations(&Path::new(ROOT).join("src"));
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn each_kind_of_forbidden_import_is_found() {
    let source = r#"
        mod base { fn f() { println!("{}", crate::Tracker::new()); } }
        mod ndt {
            pub use b::B;
            mod a { use super::B; }
            mod b { use super::{a::{self as first}, c}; }
            mod c { use crate::base; #[cfg(test)] use super::a; }
        }
        mod backend { const LIST: _ = cuda::Cuda; mod cuda { use super::cpu::*; } mod cpu {} }
        mod matcher { use crate::backend::LIST; }
        mod tracker { use super::backend; }
        pub use tracker::Tracker;
    "#;
    let src = tempfile::tempdir().unwrap();
    fs::write(src.path().join("lib.rs"), source).unwrap();
    for folder in ["backend/cuda", "backend/cpu"] {
        fs::create_dir_all(src.path().join(folder)).unwrap();
    }
    let expected = [
        "back end: backend::cuda imports backend::cpu",
        "back end: tracker imports backend",
        "circle: ndt::a imports ndt::b",
        "circle: ndt::b imports ndt::a",
        "upward: base imports tracker",
    ];
    assert_eq!(Vec::from_iter(violations(src.path())), expected);
}

#[test]
fn the_page_names_every_layer_and_only_files_that_exist() {
    let entries = fs::read_dir(Path::new(ROOT).join("src")).unwrap();
    let entries = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let expected = layers().into_iter().chain(["lib.rs".into(), "main.rs".into()]);
    assert_eq!(BTreeSet::from_iter(entries), BTreeSet::from_iter(expected));

    let page = fs::read_to_string(Path::new(ROOT).join("docs/architecture.md")).unwrap();
    let links: Vec<_> =
        page.split("](../").skip(1).filter_map(|rest| rest.split_once(')')).collect();
    assert!(!links.is_empty());
    for (file, _) in links {
        assert!(Path::new(ROOT).join(file).exists(), "{file}");
    }
}

#[test]
fn only_the_command_names_flags() {
    let modules = Crate::read(&Path::new(ROOT).join("src")).0.into_values();
    // `--gpus all` is Docker's.
    let names_flag = |text: &str| {
        let text = text.replace("--gpus all", "");
        text.contains("`ndt-match ")
            || text.split("--").skip(1).any(|rest| rest.starts_with(char::is_alphabetic))
    };
    let naming = modules.filter(|module| module.literals.iter().any(|text| names_flag(text)));
    let (command, library): (Vec<_>, Vec<_>) = naming
        .map(|module| module.file)
        .partition(|file| file.starts_with(Path::new(ROOT).join("src/tools/cli")));
    assert!(!command.is_empty() && library.is_empty(), "{library:?}");
}
