//! Reads a crate's module tree, and finds which module each path in it leads to.
//!
//! It works on tokens, so it sees paths inside macros and under every feature. Items under
//! `#[cfg(test)]` are left out.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// The segments of a path. Those of a module start below the crate's root.
pub type Segments = Vec<String>;

#[derive(Default)]
pub struct Module {
    pub file: PathBuf,
    /// Its literals, as written. Doc comments are not among them.
    pub literals: Vec<String>,
    paths: BTreeSet<Segments>,
    /// What each `use` brings into scope.
    aliases: BTreeMap<String, Segments>,
}

pub struct Crate(pub BTreeMap<Segments, Module>);

impl Crate {
    pub fn read(src: &Path) -> Self {
        let mut modules = Self(BTreeMap::new());
        modules.read_file(src, &[], &src.join("lib.rs"));
        modules
    }

    /// Each module, with each other one that defines something it names.
    pub fn imports(&self) -> BTreeSet<(Segments, Segments)> {
        let resolved = self.0.iter().flat_map(|(from, module)| {
            module.paths.iter().filter_map(|path| Some((from.clone(), self.resolve(from, path)?)))
        });
        resolved.filter(|(from, to)| from != to).collect()
    }

    /// Follows re-exports to the end. None for another crate's item.
    fn resolve(&self, from: &[String], path: &[String]) -> Option<Segments> {
        let mut at = from.to_vec();
        for (index, segment) in path.iter().enumerate() {
            let child = [&at[..], std::slice::from_ref(segment)].concat();
            at = match segment.as_str() {
                "crate" | "ndt_match" => Vec::new(),
                "self" => at,
                "super" => at.split_last()?.1.to_vec(),
                _ if self.0.contains_key(&child) => child,
                _ => match self.0[&at].aliases.get(segment).filter(|alias| alias[0] != *segment) {
                    Some(alias) => self.resolve(&at, alias)?,
                    None => return (index > 0).then_some(at),
                },
            };
        }
        Some(at)
    }

    fn read_file(&mut self, src: &Path, module: &[String], file: &Path) {
        let tokens = std::fs::read_to_string(file).unwrap().parse().unwrap();
        self.scan(src, module, file, tokens);
    }

    fn scan(&mut self, src: &Path, module: &[String], file: &Path, tokens: TokenStream) {
        self.0.entry(module.to_vec()).or_default().file = file.to_owned();
        let tokens: Vec<_> = tokens.into_iter().collect();
        let (mut rest, mut is_use) = (&tokens[..], false);
        while let [first, after @ ..] = rest {
            let this = self.0.get_mut(module).unwrap();
            rest = match (first, after) {
                (_, [TokenTree::Group(attribute), item @ ..]) if is(first, "#") => {
                    let is_test = attribute.stream().to_string().replace(' ', "") == "cfg(test)";
                    if is_test { after_item(item) } else { item }
                }
                (_, [bang, _, item @ ..]) if is(first, "#") && is(bang, "!") => item,
                (_, [TokenTree::Ident(name), body, after @ ..]) if is(first, "mod") => {
                    let child = [module, &[name.to_string()]].concat();
                    let folder = src.join(child.join("/"));
                    match body {
                        TokenTree::Group(body) => self.scan(src, &child, file, body.stream()),
                        _ if folder.is_dir() => self.read_file(src, &child, &folder.join("mod.rs")),
                        _ => self.read_file(src, &child, &folder.with_extension("rs")),
                    }
                    after
                }
                (TokenTree::Ident(_), [colon, second, ..]) if is(colon, ":") && is(second, ":") => {
                    let (paths, after) = expand(&[], rest);
                    for (name, path) in paths {
                        this.aliases.extend(is_use.then(|| (name, path.clone())));
                        this.paths.insert(path);
                    }
                    after
                }
                (TokenTree::Group(group), _) => {
                    self.scan(src, module, file, group.stream());
                    after
                }
                (TokenTree::Literal(literal), _) => {
                    this.literals.push(literal.to_string());
                    after
                }
                _ => after,
            };
            is_use = is(first, "use");
        }
    }
}

fn is(token: &TokenTree, text: &str) -> bool {
    matches!(token, TokenTree::Ident(_) | TokenTree::Punct(_)) && token.to_string() == text
}

fn after_item(tokens: &[TokenTree]) -> &[TokenTree] {
    let is_end = |token: &TokenTree| match token {
        TokenTree::Group(group) => group.delimiter() == Delimiter::Brace,
        _ => is(token, ";"),
    };
    &tokens[tokens.iter().position(is_end).map_or(tokens.len(), |end| end + 1)..]
}

/// The paths of `a::b::{c, d as e}`, each with the name that it goes by, and the tokens after them.
fn expand<'a>(
    prefix: &[String],
    tokens: &'a [TokenTree],
) -> (Vec<(String, Segments)>, &'a [TokenTree]) {
    match tokens {
        [TokenTree::Ident(segment), after @ ..] => {
            let is_self = segment == "self" && !prefix.is_empty();
            let path = [prefix, &Vec::from_iter((!is_self).then(|| segment.to_string()))].concat();
            match after {
                [colon, second, after @ ..] if is(colon, ":") && is(second, ":") => {
                    expand(&path, after)
                }
                [word, name, after @ ..] if is(word, "as") => {
                    (vec![(name.to_string(), path)], after)
                }
                _ => (vec![(path[path.len() - 1].clone(), path)], after),
            }
        }
        [TokenTree::Group(list), after @ ..] => {
            let list: Vec<_> = list.stream().into_iter().collect();
            let entries = list.split(|token| is(token, ",")).filter(|entry| !entry.is_empty());
            (entries.flat_map(|entry| expand(prefix, entry).0).collect(), after)
        }
        // A glob, or generic arguments.
        _ => (vec![(String::new(), prefix.to_vec())], tokens),
    }
}
