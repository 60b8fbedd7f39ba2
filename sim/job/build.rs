//! Hashes the sources of this crate and of the workspace's crates that it depends on, as `TTSIM_SOURCE_HASH`.
//!
//! They hold every type that a checkpoint saves, and all the code that gives those types their meaning. So a build may
//! decode a saved state only if it has the same hash.

use std::collections::BTreeSet;
use std::error::Error;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs, io};
use toml::{Table, Value};

fn cargo_toml(folder: &Path) -> Result<Table, Box<dyn Error>> {
    Ok(fs::read_to_string(folder.join("Cargo.toml"))?.parse()?)
}

fn add_files(path: PathBuf, files: &mut BTreeSet<PathBuf>) -> io::Result<()> {
    if path.is_dir() {
        return fs::read_dir(path)?.try_for_each(|entry| add_files(entry?.path(), files));
    }
    files.insert(path);
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let own = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").ok_or("no manifest folder")?);
    let root = own.ancestors().nth(2).ok_or("no workspace")?.to_owned();
    let workspace = cargo_toml(&root)?;
    let folder_of = |name: &String| workspace["workspace"]["dependencies"].get(name)?.get("path")?.as_str();

    let (mut pending, mut files) = (vec![own], BTreeSet::from([root.join("Cargo.lock")]));
    while let Some(folder) = pending.pop() {
        if files.insert(folder.join("Cargo.toml")) {
            let manifest = cargo_toml(&folder)?;
            let dependencies = manifest.get("dependencies").and_then(Value::as_table).into_iter().flat_map(Table::keys);
            pending.extend(dependencies.filter_map(folder_of).map(|path| root.join(path)));
            add_files(folder.join("src"), &mut files)?;
        }
    }

    let mut hasher = DefaultHasher::new();
    for file in files {
        println!("cargo::rerun-if-changed={}", file.display());
        (file.strip_prefix(&root)?, fs::read(&file)?).hash(&mut hasher);
    }
    println!("cargo::rustc-env=TTSIM_SOURCE_HASH={}", hasher.finish());
    Ok(())
}
