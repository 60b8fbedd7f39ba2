//! Keeps a command's outputs from replacing its inputs, or each other.

use crate::whole_file;
use std::fmt::Display;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// The files that one command reads and writes.
///
/// Each is added with its role, which is how an error names it: `--stats`, `the manifest`. Each method takes any number
/// of paths, such as an `&Option<PathBuf>` or `[path]`.
///
/// ```
/// let mut files = ttsim_traces::FileRoles::default();
/// files.input("the manifest", ["Cargo.toml"]).output("--stats", ["src/../Cargo.toml"]);
/// assert!(files.check().unwrap_err().ends_with("toml (--stats): it would overwrite Cargo.toml, the manifest"));
/// ```
#[derive(Clone, Debug, Default)]
pub struct FileRoles(Vec<Entry>);

#[derive(Clone, Debug)]
struct Entry {
    role: String,
    path: PathBuf,
    access: Access,
}

#[derive(Clone, Copy, Debug)]
enum Access {
    Read,
    Replace,
    Append,
    /// A folder, with a test of whether the command may write a file at a path relative to it.
    Fill(fn(&Path) -> bool),
}

/// What is the same for all names of a file.
#[derive(PartialEq, Eq)]
struct Identity {
    /// The device and inode of the file or, if it does not exist yet, of the nearest folder above it that does.
    inode: (u64, u64),
    /// The path from there on.
    rest: PathBuf,
}

impl Identity {
    /// `None` for a pipe or a device, which holds nothing that could be lost.
    fn of(path: &Path) -> Option<Self> {
        let path = if path.exists() { path.into() } else { whole_file::resolve(path).ok()? };
        let (found, status) = path.ancestors().find_map(|above| Some((above, above.metadata().ok()?)))?;
        let rest = path.strip_prefix(found).ok()?.into();
        (status.is_file() || status.is_dir()).then(|| Self { inode: (status.dev(), status.ino()), rest })
    }
}

impl FileRoles {
    /// Adds files that the command reads.
    pub fn input(&mut self, role: impl Display, paths: impl IntoIterator<Item: AsRef<Path>>) -> &mut Self {
        self.add(role, paths, Access::Read)
    }

    /// Adds files that the command replaces.
    pub fn output(&mut self, role: impl Display, paths: impl IntoIterator<Item: AsRef<Path>>) -> &mut Self {
        self.add(role, paths, Access::Replace)
    }

    /// Adds files that the command appends to.
    pub fn log(&mut self, role: impl Display, paths: impl IntoIterator<Item: AsRef<Path>>) -> &mut Self {
        self.add(role, paths, Access::Append)
    }

    /// Adds folders in which the command writes files. `writes` tells those by their paths relative to the folder.
    pub fn output_folder(
        &mut self,
        role: impl Display,
        paths: impl IntoIterator<Item: AsRef<Path>>,
        writes: fn(&Path) -> bool,
    ) -> &mut Self {
        self.add(role, paths, Access::Fill(writes))
    }

    /// Adds all the files of another list.
    pub fn extend(&mut self, other: &Self) -> &mut Self {
        self.0.extend_from_slice(&other.0);
        self
    }

    fn add(&mut self, role: impl Display, paths: impl IntoIterator<Item: AsRef<Path>>, access: Access) -> &mut Self {
        for path in paths {
            let appends = matches!(access, Access::Replace) && whole_file::is_descriptor(path.as_ref());
            let access = if appends { Access::Append } else { access };
            self.0.push(Entry { role: role.to_string(), path: path.as_ref().into(), access });
        }
        self
    }

    /// Refuses an output that is also an input, another output, or the file behind stdout or stderr, by whatever name.
    /// Refuses a read-only log too; [`whole_file`] does that for the others. It writes nothing.
    pub fn check(&self) -> Result<(), String> {
        let identified = |entry: Entry| Identity::of(&entry.path).map(|identity| (entry, identity));
        let mut known: Vec<_> = self.0.iter().cloned().filter_map(identified).collect();
        let named = known.len();
        known.extend(self.0.iter().flat_map(Entry::earlier_files).filter_map(identified));
        let streams = ["stdout", "stderr"].map(|name| (name, Identity::of(&Path::new("/dev").join(name))));
        for (index, (output, identity)) in known.iter().enumerate() {
            if matches!(output.access, Access::Read) {
                continue;
            }
            let refuse =
                |why: &dyn Display| Err(format!("cannot write {} ({}): {why}", output.path.display(), output.role));
            let stream = streams.iter().find(|(_, stream)| stream.as_ref() == Some(identity));
            if let (Access::Replace, Some((name, _))) = (output.access, stream) {
                return refuse(&format_args!(
                    "{name} is redirected to that file; give /dev/{name} as the path to write both there"
                ));
            }
            // A folder may hold many thousands of earlier files, so they are not compared with each other.
            let others = known[..named].iter().enumerate().filter(|&(other, _)| other != index);
            for (_, (other, other_identity)) in others {
                let (path, role) = (other.path.display(), &other.role);
                if identity == other_identity && !output.can_share_with(other) {
                    return refuse(&match other.access {
                        Access::Read => format!("it would overwrite {path}, {role}"),
                        _ => format!("the same file is given for two outputs, this one and {role}"),
                    });
                }
                if output.may_write_inside(&other.path) {
                    return refuse(&format_args!("a file in it could replace {path} ({role})"));
                }
            }
            let is_log = matches!(output.access, Access::Append);
            if is_log && !whole_file::is_descriptor(&output.path) && whole_file::is_read_only(&output.path) {
                return refuse(&"it is read-only");
            }
        }
        Ok(())
    }
}

impl Entry {
    fn can_share_with(&self, other: &Self) -> bool {
        matches!((self.access, other.access), (Access::Append, Access::Append) | (Access::Fill(_), Access::Fill(_)))
    }

    fn may_write_inside(&self, file: &Path) -> bool {
        let Access::Fill(writes) = self.access else { return false };
        let (Ok(folder), Ok(file)) = (whole_file::resolve(&self.path), whole_file::resolve(file)) else { return false };
        file.strip_prefix(folder).is_ok_and(writes)
    }

    /// The files directly in a folder that the command may replace. Any of them may be a link to another file.
    fn earlier_files(&self) -> Vec<Self> {
        let Access::Fill(writes) = self.access else { return Vec::new() };
        let files =
            fs::read_dir(&self.path).into_iter().flatten().flatten().filter(|file| writes(file.file_name().as_ref()));
        files.map(|file| Self { role: self.role.clone(), path: file.path(), access: Access::Replace }).collect()
    }
}
