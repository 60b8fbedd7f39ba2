//! Lists the files of `firmware/` that travel with the command.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// The programs that are committed ready to run. Any others are what `make` has left.
const PREBUILT: [&str; 2] = ["hello.elf", "grid_matmul.elf"];

fn collect(path: PathBuf, files: &mut Vec<PathBuf>) -> io::Result<()> {
    if path.is_dir() {
        return fs::read_dir(path)?.try_for_each(|entry| collect(entry?.path(), files));
    }
    let is_product = path.extension().is_some_and(|it| it == "elf" || it == "o" || it == "a" || it == "npy");
    if !is_product || PREBUILT.iter().any(|name| path.ends_with(name)) {
        files.push(path);
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let firmware = Path::new(&env::var_os("CARGO_MANIFEST_DIR").ok_or("no manifest folder")?).join("../../firmware");
    let mut list = String::from("&[\n");
    for (part, root) in [("Makefile", ""), ("runtime", ""), ("examples", ""), ("starter", "starter")] {
        println!("cargo::rerun-if-changed={}", firmware.join(part).display());
        let mut files = Vec::new();
        collect(firmware.join(part), &mut files)?;
        files.sort();
        for file in files {
            writeln!(list, "({:?}, include_bytes!({file:?})),", file.strip_prefix(firmware.join(root))?)?;
        }
    }
    Ok(fs::write(Path::new(&env::var_os("OUT_DIR").ok_or("no output folder")?).join("project.rs"), list + "]")?)
}
