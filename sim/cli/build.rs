//! Lists the files of `firmware/` and `python/` that travel with the command.

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// The programs that are committed ready to run. Any others are what `make` has left.
const PREBUILT: [&str; 2] = ["hello.elf", "grid_matmul.elf"];
/// The extensions of what `make` and Python leave.
const PRODUCTS: [&str; 5] = ["elf", "o", "a", "npy", "pyc"];

fn collect(path: PathBuf, files: &mut Vec<PathBuf>) -> io::Result<()> {
    if path.is_dir() {
        return fs::read_dir(path)?.try_for_each(|entry| collect(entry?.path(), files));
    }
    let is_product = path.extension().is_some_and(|it| PRODUCTS.iter().any(|product| it == *product));
    if !is_product || PREBUILT.iter().any(|name| path.ends_with(name)) {
        files.push(path);
    }
    Ok(())
}

/// Writes the list `name` of the `parts` of a folder. Each comes with the folder that its files' names start from.
fn embed(name: &str, folder: &str, parts: &[(&str, &str)]) -> Result<(), Box<dyn Error>> {
    let folder = Path::new(&env::var_os("CARGO_MANIFEST_DIR").ok_or("no manifest folder")?).join("../..").join(folder);
    let mut list = String::from("&[\n");
    for (part, root) in parts {
        println!("cargo::rerun-if-changed={}", folder.join(part).display());
        let mut files = Vec::new();
        collect(folder.join(part), &mut files)?;
        files.sort();
        for file in files {
            writeln!(list, "({:?}, include_bytes!({file:?})),", file.strip_prefix(folder.join(root))?)?;
        }
    }
    Ok(fs::write(Path::new(&env::var_os("OUT_DIR").ok_or("no output folder")?).join(name), list + "]")?)
}

fn main() -> Result<(), Box<dyn Error>> {
    embed("project.rs", "firmware", &[("Makefile", ""), ("runtime", ""), ("examples", ""), ("starter", "starter")])?;
    embed("python.rs", "python", &[("startup", ""), ("ttsim", ""), ("supplied", "supplied")])
}
