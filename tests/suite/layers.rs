//! The library's imports point one way: down the layers of `docs/architecture.md`.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};

/// From the lowest. A module may use those of its own line and of earlier ones.
const LAYERS: &[&[&str]] = &[
    &["error", "sync", "hook"],
    &["memo", "pool", "gil"],
    &["explain"],
    &["ir"],
    // The language: its types know how to trace themselves, and tracing knows them.
    &["element", "trace", "real", "vector", "special", "random", "table"],
    &["cpu"],
    &["cuda"],
    &["device"],
    &["storage"],
    // An array tells a recording what becomes of it, and a recording holds views of arrays.
    &["array", "view", "graph"],
    &["reduce"],
    &["derivative"],
    &["cluster"],
    &["exec"],
    &["loops"],
    &["primitives"],
    &["adjoint"],
    &["spatial"],
    &["elementwise"],
    &["stencil"],
    &["operators"],
    &["integrand"],
    &["pairwise::skeletons", "pairwise::domain"],
    &["pairwise::op", "pairwise::tabulated", "pairwise::measure", "pairwise::cutoff"],
    &["pairwise::drivers"],
    &["pairwise"],
    &["repeat", "gradient"],
    &["interop"],
    &["prelude", "private", "testing"],
];

type ModulePath = Vec<String>;

fn layer(path: &[String]) -> Option<usize> {
    let find = |name: String| LAYERS.iter().position(|layer| layer.contains(&&*name));
    (1..=path.len().min(2)).rev().find_map(|len| find(path[..len].join("::")))
}

/// The paths that `tokens` start with, which follow `prefix`. Braces make several.
fn paths(mut prefix: ModulePath, tokens: &[TokenTree]) -> Vec<ModulePath> {
    let rest = match tokens {
        [TokenTree::Group(braces), ..] => {
            let inner: Vec<_> = braces.stream().into_iter().collect();
            let items = inner.split(|token| token.to_string() == ",");
            return items.flat_map(|item| paths(prefix.clone(), item)).collect();
        }
        [TokenTree::Ident(name), rest @ ..] => {
            match &*name.to_string() {
                "crate" => prefix.clear(),
                "super" => drop(prefix.pop()),
                name => prefix.push(name.to_owned()),
            }
            rest
        }
        _ => return Vec::new(),
    };
    match rest {
        [colon, _, rest @ ..] if colon.to_string() == ":" => paths(prefix, rest),
        _ => vec![prefix],
    }
}

/// The paths that start with one of `starts` in the code of the module `here`.
fn used(code: TokenStream, here: &[String], starts: &[&str]) -> Vec<ModulePath> {
    let tokens: Vec<_> = code.into_iter().collect();
    let word = |k: usize| {
        tokens
            .get(k)
            .filter(|token| !matches!(token, TokenTree::Group(_)))
            .map(ToString::to_string)
            .unwrap_or_default()
    };
    let at = |k: usize| match &tokens[k] {
        TokenTree::Group(body) if word(k.wrapping_sub(2)) == "mod" => {
            used(body.stream(), &[here, &[word(k - 1)]].concat(), starts)
        }
        TokenTree::Group(group) => used(group.stream(), here, starts),
        _ if word(k) == "use" && starts == ["use"] => paths(Vec::new(), &tokens[k + 1..]),
        _ if starts.contains(&&*word(k))
            && word(k + 1) == ":"
            && word(k.wrapping_sub(1)) != ":" =>
        {
            paths(here.to_vec(), &tokens[k..])
        }
        _ => Vec::new(),
    };
    (0..tokens.len()).flat_map(at).collect()
}

fn code_of(file: &Path) -> TokenStream {
    fs::read_to_string(file).unwrap().parse().unwrap()
}

/// Each module under `place`, with its code.
fn modules(place: &Path, here: &[String]) -> Vec<(ModulePath, TokenStream)> {
    let each = fs::read_dir(place).unwrap().flat_map(|entry| {
        let file = entry.unwrap().path();
        let name = file.file_stem().unwrap().to_str().unwrap().to_owned();
        let own = if name == "mod" { here.to_vec() } else { [here, &[name]].concat() };
        match file.extension() {
            None => modules(&file, &own),
            Some(extension) if extension == "rs" => vec![(own, code_of(&file))],
            Some(_) => Vec::new(),
        }
    });
    each.collect()
}

/// The imports of `modules` that point up. `exports` has the home of each name at the crate's root.
fn upward(
    modules: Vec<(ModulePath, TokenStream)>,
    exports: &HashMap<String, ModulePath>,
) -> Vec<String> {
    let each = modules.into_iter().flat_map(|(here, code)| {
        let own = layer(&here).unwrap_or_else(|| panic!("{here:?} has no layer"));
        let paths =
            used(code, &here, &["crate", "super"]).into_iter().map(|path| match &path[..] {
                [name] => exports.get(name).unwrap_or(&path).clone(),
                [name, ..] if layer(&path).is_none() => exports.get(name).unwrap_or(&path).clone(),
                _ => path,
            });
        let above = paths.filter(move |path| layer(path) > Some(own));
        above
            .map(move |path| format!("{} uses {}", here.join("::"), path.join("::")))
            .collect::<Vec<_>>()
    });
    each.collect()
}

#[test]
fn imports_point_down() {
    let core = Path::new(env!("CARGO_MANIFEST_DIR")).join("../core");
    let exports = used(code_of(&core.join("lib.rs")), &[], &["use"]);
    let exports = exports.into_iter().map(|path| (path[path.len() - 1].clone(), path)).collect();
    let mut modules = modules(&core, &[]);
    modules.retain(|(path, _)| path != &["lib"] && !path.contains(&"tests".to_owned()));
    assert!(modules.len() > 100);
    let upward = upward(modules, &exports);
    assert!(upward.is_empty(), "{upward:#?}");
}

#[test]
fn an_import_that_points_up_is_found() {
    let path = |text: &str| text.split("::").map(str::to_owned).collect::<Vec<_>>();
    let exports = HashMap::from([("Pairwise".to_owned(), path("pairwise::Pairwise"))]);
    let code =
        "use crate::{Pairwise, ir::Op}; fn f() { super::drivers::run() } mod m { use super::Op; }";
    let found = upward(vec![(path("pairwise::op"), code.parse().unwrap())], &exports);
    assert_eq!(
        found,
        ["pairwise::op uses pairwise::Pairwise", "pairwise::op uses pairwise::drivers::run"]
    );
}
