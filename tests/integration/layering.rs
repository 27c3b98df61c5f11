//! The top-level modules of each crate depend one way, as docs/architecture.md says.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use bcs_tests::repository;
use regex::Regex;

const CRATES: [&str; 11] = [
    "model",
    "net",
    "limits",
    "files",
    "tunnel",
    "drivers/store",
    "drivers/mesos",
    "drivers/kubernetes",
    "gateway",
    "client",
    "console",
];

/// For each top-level module, the others that it names.
type Imports = BTreeMap<String, BTreeSet<String>>;

/// The code of a file or of a folder, without comments and tests. Paths through `super` that lead to the crate's root
/// are spelled with `crate`.
fn code_of(path: &Path, depth: usize) -> String {
    if path.is_dir() {
        let entries = fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path());
        let depth_of = |file: &Path| if file.ends_with("mod.rs") { depth } else { depth + 1 };
        return entries.map(|entry| code_of(&entry, depth_of(&entry))).collect();
    }
    if path.extension().is_none_or(|extension| extension != "rs") || path.ends_with("tests.rs") {
        return String::new();
    }
    let text = fs::read_to_string(path).unwrap();
    let product = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let lines = product.lines().filter(|line| !line.trim_start().starts_with("//"));
    Vec::from_iter(lines).join("\n").replace(&"super::".repeat(depth), "crate::") + "\n"
}

/// The first segments of the paths that start with `crate::`, also inside braces.
fn names_used(code: &str) -> BTreeSet<String> {
    let paths = Regex::new(r"\bcrate::(\w+|\{[^;]*\})").unwrap();
    let later_segments = Regex::new(r"::(\{[^{}]*\}|\w+)| as \w+").unwrap();
    let mut names = BTreeSet::new();
    for path in paths.captures_iter(code) {
        let first_segments = later_segments.replace_all(&path[1], "");
        let words = first_segments.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        names.extend(words.filter(|word| !word.is_empty()).map(str::to_owned));
    }
    names
}

fn imports_of(source: &Path) -> Imports {
    let mut code = BTreeMap::<String, String>::new();
    for entry in fs::read_dir(source).unwrap() {
        let path = entry.unwrap().path();
        let module = path.file_stem().unwrap().to_str().unwrap().to_owned();
        *code.entry(module).or_default() += &code_of(&path, 1);
    }
    let root = code.remove("lib").unwrap();
    code.remove("main");

    // A name that the root exports counts as the module that it comes from.
    let mut origins = BTreeMap::from_iter(code.keys().map(|module| (module.clone(), module.clone())));
    let word = Regex::new(r"\w+").unwrap();
    for export in Regex::new(r"use (?:crate::|self::)?(\w+)::([^;]+);").unwrap().captures_iter(&root) {
        if code.contains_key(&export[1]) {
            for name in word.find_iter(&export[2]) {
                origins.entry(name.as_str().to_owned()).or_insert_with(|| export[1].to_owned());
            }
        }
    }
    let imports = |(module, code): (&String, &String)| {
        let used = names_used(code).into_iter().filter_map(|name| origins.get(&name).cloned());
        (module.clone(), used.filter(|other| other != module).collect())
    };
    code.iter().map(imports).collect()
}

/// The modules that remain when those that import nothing, or that nothing imports, are taken away again and again.
fn cycles(mut imports: Imports) -> Imports {
    loop {
        let before = imports.clone();
        imports.retain(|module, used| {
            used.retain(|other| before.contains_key(other));
            !used.is_empty() && before.values().any(|others| others.contains(module))
        });
        if imports == before {
            return imports;
        }
    }
}

#[test]
fn no_modules_import_each_other() {
    let mut found = BTreeMap::new();
    for name in CRATES {
        let imports = imports_of(&repository().join(name).join("src"));
        assert!(imports.values().any(|used| !used.is_empty()), "no imports were found in {name}");
        found.insert(name, cycles(imports));
    }
    found.retain(|_, cycles| !cycles.is_empty());
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn the_gateways_modules_import_only_those_below_them_in_its_table() {
    let source = repository().join("gateway/src");
    let root = fs::read_to_string(source.join("lib.rs")).unwrap();
    let row = Regex::new(r"(?m)^//! \| `(\w+)` \|").unwrap();
    let order = Vec::from_iter(row.captures_iter(&root).map(|row| row[1].to_owned()));
    for (module, used) in imports_of(&source) {
        let place = order.iter().position(|listed| *listed == module);
        let below = &order[place.unwrap_or_else(|| panic!("the table lacks {module}"))..];
        assert!(used.iter().all(|other| below.contains(other)), "{module} imports {used:?}");
    }
}

#[test]
fn a_cycle_is_found_through_braces_super_and_the_roots_exports() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("b")).unwrap();
    for (file, code) in [
        ("lib.rs", "pub use crate::a::{One, Two};"),
        ("a.rs", "use crate::{b::{x, y}, leaf};"),
        ("b/mod.rs", "mod x;"),
        ("b/x.rs", "use super::super::c;"),
        ("c.rs", "fn f(_: crate::Two) {}"),
        ("leaf.rs", "// use crate::a;"),
    ] {
        fs::write(folder.path().join(file), code).unwrap();
    }
    assert_eq!(Vec::from_iter(cycles(imports_of(folder.path())).keys()), ["a", "b", "c"]);
}
