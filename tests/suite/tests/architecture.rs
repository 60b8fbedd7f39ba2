//! Holds the direction of dependencies that `docs/architecture.md` draws.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::read_to_string;
use std::path::{Path, PathBuf};
use syn::visit::{self, Visit};
use syn::{Item, ItemMod, ItemUse, UseTree};
use walkdir::WalkDir;

/// The crates' folders, from the bottom up. A crate may use only those of earlier layers.
const LAYERS: [&[&str]; 12] = [
    &["isa", "traces", "sim/devfs"],
    &["noc", "traces/reports"],
    &["sim/base"],
    &["sim/tensix"],
    &["sim/chip"],
    &["sim/machine"],
    &["sim/debug"],
    &["sim/profile", "sim/job"],
    &["sim/gdb"],
    &["sim/session"],
    &["sim/cli", "sim/capi", "sim/driver"],
    &["tests/suite", "tests/fuzz"],
];
const HARDWARE: [&str; 6] = ["isa", "noc", "sim/base", "sim/tensix", "sim/chip", "sim/machine"];

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn manifest(folder: &str) -> toml::Table {
    read_to_string(root().join(folder).join("Cargo.toml")).unwrap().parse().unwrap()
}

/// The folders of the workspace's crates that a crate's own code uses.
fn dependencies(folder: &str) -> Vec<String> {
    let (workspace, own) = (manifest(""), manifest(folder));
    let names = own.get("dependencies").into_iter().flat_map(|table| table.as_table().unwrap().keys());
    let path = |name| Some(workspace["workspace"]["dependencies"].get(name)?.get("path")?.as_str()?.to_owned());
    names.filter_map(path).collect()
}

/// The paths of a crate's source files, from its `src`.
fn sources(folder: &str) -> Vec<(PathBuf, String)> {
    let top = root().join(folder).join("src");
    let paths = WalkDir::new(&top).sort_by_file_name().into_iter().map(|entry| entry.unwrap().into_path());
    let files = paths.filter(|path| path.extension().is_some_and(|extension| extension == "rs"));
    files.map(|path| (path.strip_prefix(&top).unwrap().into(), read_to_string(&path).unwrap())).collect()
}

#[test]
fn a_crate_uses_only_the_layers_below_it() {
    let layer = |folder: &str| LAYERS.iter().position(|layer| layer.contains(&folder));
    for entry in root().join("sim").read_dir().unwrap() {
        let folder = format!("sim/{}", entry.unwrap().file_name().display());
        assert!(layer(&folder).is_some(), "{folder} has no layer");
    }
    for folder in LAYERS.concat() {
        for used in dependencies(folder) {
            assert!(layer(&used).unwrap() < layer(folder).unwrap(), "{folder} uses {used}");
            assert!(!HARDWARE.contains(&folder) || HARDWARE.contains(&&*used) || used == "traces", "{folder}: {used}");
        }
    }
    assert!(dependencies("sim/machine").contains(&"sim/chip".to_owned()));
}

#[test]
fn the_hardware_model_names_no_tool_and_no_host_software() {
    for folder in HARDWARE {
        for (path, text) in sources(folder) {
            // `op_profile` is a group of the cards' published timings, which a fitted value names as its source.
            let text = text.to_lowercase().replace("op_profile", "");
            for name in ["profil", "sanitiz", "sanitis", "checker", "gdb", "metalium", "tt-nn", "ttnn", "tt_metal"] {
                assert!(!text.contains(name), "{folder}/src/{} has {name:?}", path.display());
            }
        }
    }
}

/// Collects the paths that a file names outside its tests, each as its segments.
#[derive(Default)]
struct Paths(Vec<Vec<String>>);

impl Paths {
    fn add_tree(&mut self, prefix: &[String], tree: &UseTree) {
        let with = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
        match tree {
            UseTree::Path(path) => self.add_tree(&with(&path.ident), &path.tree),
            UseTree::Name(name) => self.0.push(with(&name.ident)),
            UseTree::Rename(rename) => self.0.push(with(&rename.ident)),
            UseTree::Glob(_) => self.0.push(prefix.to_vec()),
            UseTree::Group(group) => group.items.iter().for_each(|tree| self.add_tree(prefix, tree)),
        }
    }
}

impl Visit<'_> for Paths {
    fn visit_item_use(&mut self, item: &ItemUse) {
        self.add_tree(&[], &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.0.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_item_mod(&mut self, item: &ItemMod) {
        if item.ident != "tests" {
            visit::visit_item_mod(self, item);
        }
    }
}

/// For each of a crate's top-level modules, the others that it uses. What the crate's root defines counts as `lib`.
fn module_graph(folder: &str) -> BTreeMap<String, BTreeSet<String>> {
    let files = sources(folder);
    let (_, lib) = files.iter().find(|(path, _)| path == Path::new("lib.rs") || path == Path::new("main.rs")).unwrap();
    let (mut homes, mut exports) = (BTreeMap::new(), Paths::default());
    for item in syn::parse_file(lib).unwrap().items {
        match item {
            Item::Mod(module) => _ = homes.insert(module.ident.to_string(), module.ident.to_string()),
            Item::Use(item) => exports.visit_item_use(&item),
            _ => {}
        }
    }
    homes.extend(exports.0.iter().map(|path| (path[path.len() - 1].clone(), path[0].clone())));
    let mut graph = BTreeMap::<_, BTreeSet<_>>::new();
    for (path, text) in &files {
        let mut module = Vec::from_iter(path.with_extension("").iter().map(|part| part.display().to_string()));
        module.pop_if(|last| last == "mod");
        if module.iter().any(|part| part == "tests") || ["lib", "main"].contains(&&*module[0]) {
            continue;
        }
        let mut paths = Paths::default();
        paths.visit_file(&syn::parse_file(text).unwrap());
        for path in paths.0 {
            let ups = path.iter().take_while(|segment| *segment == "super").count();
            let name = if path[0] == "crate" { path.get(1) } else { path.get(ups).filter(|_| ups == module.len()) };
            let used = name.map(|name| homes.get(name).map_or("lib", String::as_str)).filter(|&used| used != module[0]);
            graph.entry(module[0].clone()).or_default().extend(used.map(str::to_owned));
        }
    }
    graph
}

/// The modules that lie on a circle, or between two.
fn circles(mut graph: BTreeMap<String, BTreeSet<String>>) -> BTreeMap<String, BTreeSet<String>> {
    loop {
        let before = graph.clone();
        graph.values_mut().for_each(|used| used.retain(|module| before.contains_key(module)));
        graph.retain(|module, used| !used.is_empty() && before.values().any(|used| used.contains(module)));
        if graph == before {
            return graph;
        }
    }
}

#[test]
fn the_modules_of_a_crate_depend_one_way() {
    let product = LAYERS[..LAYERS.len() - 1].concat();
    let found = product.into_iter().map(|folder| (folder, circles(module_graph(folder))));
    let found = Vec::from_iter(found.filter(|(_, circles)| !circles.is_empty()));
    assert!(found.is_empty(), "{found:?}");
}

#[test]
fn a_tile_steps_its_cores_and_a_circle_would_be_found() {
    let mut graph = module_graph("sim/chip");
    assert!(graph["tile"].contains("core") && graph["core"].contains("bus"));
    graph.get_mut("bus").unwrap().insert("tile".into());
    assert!(circles(graph).contains_key("core"));
}
