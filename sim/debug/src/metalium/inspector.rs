//! The log in which TT-Metalium's inspector tells of each op before it is enqueued.
//!
//! It is in `generated/inspector`, which each process clears when it starts. So it is reached through this
//! process's own descriptor, and processes that share a folder do not read each other's.

use crate::annotations::{Annotation, HostEvent};
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use ttsim_reports::Tensor;
use yaml_rust2::{Yaml, YamlLoader};

/// With this variable set to 1, TT-Metalium logs its ops.
pub const LOG_OPS: &str = "TT_METAL_INSPECTOR_LOG_RUNTIME_ENTRIES";
/// Set with [`LOG_OPS`] unless the user has set that, and so wants the log kept.
pub const OWNS_OP_LOG: &str = "TTSIM_OWNS_OP_LOG";
/// How often the descriptors are searched while the log is not among them. Starting a device takes longer.
const SEARCH_PERIOD: Duration = Duration::from_millis(10);
/// The `trace_id` of an op that is in no trace.
const NO_TRACE: u32 = u32::MAX;
/// What starts an op's entry, and its last line.
const ENTRY: &str = "runtime_entry:\n";
const LAST_LINE: &str = "\n    timestamp_ns:";

/// Reads the ops that this process's TT-Metalium enqueues.
pub struct OpLog {
    name: &'static str,
    /// Whether the file is to leave the user's folder.
    is_private: bool,
    /// The host's descriptor, and the same file for reading.
    open: Option<(PathBuf, File)>,
    searched: Option<Instant>,
    /// What has been read of an entry that is not whole yet.
    rest: Vec<u8>,
    /// The number of different programs so far, and the host's number for the newest.
    programs: u64,
    newest_program: Option<i64>,
}

impl OpLog {
    /// `None` if TT-Metalium has not been asked to log them.
    pub fn of_this_process() -> Option<Self> {
        let is_set = |name| std::env::var_os(name).is_some_and(|value| value == "1");
        is_set(LOG_OPS).then(|| Self::new("mesh_workloads_log.yaml", is_set(OWNS_OP_LOG)))
    }

    fn new(name: &'static str, is_private: bool) -> Self {
        Self { name, is_private, open: None, searched: None, rest: Vec::new(), programs: 0, newest_program: None }
    }

    /// The ops since the last call.
    pub fn take(&mut self) -> Vec<Annotation> {
        let mut ops = self.read();
        // The host starts the log anew when it starts the device with other settings.
        if !self.is_hosts() && self.searched.is_none_or(|at| at.elapsed() >= SEARCH_PERIOD) {
            (self.open, self.searched, self.rest) = (self.search(), Some(Instant::now()), Vec::new());
            ops.extend(self.read());
        }
        ops
    }

    /// How many of the ops so far have missed the program cache; `None` while there is no log.
    pub fn programs(&self) -> Option<u64> {
        self.open.as_ref().map(|_| self.programs)
    }

    /// Whether the open file is the one that the host writes.
    fn is_hosts(&self) -> bool {
        let identity = |status: fs::Metadata| (status.dev(), status.ino());
        self.open.as_ref().is_some_and(|(descriptor, file)| {
            fs::metadata(descriptor).is_ok_and(|host| file.metadata().is_ok_and(|own| identity(own) == identity(host)))
        })
    }

    fn search(&self) -> Option<(PathBuf, File)> {
        let ending = format!("/inspector/{}", self.name);
        let (descriptor, path) = fs::read_dir("/proc/self/fd").ok()?.flatten().find_map(|entry| {
            let path = fs::read_link(entry.path()).ok()?;
            let is_it = path.to_string_lossy().trim_end_matches(" (deleted)").ends_with(&ending);
            // A link has the permissions that its file was opened with, so this passes over readers.
            (is_it && entry.metadata().ok()?.mode() & 0o200 != 0).then(|| (entry.path(), path))
        })?;
        let file = File::open(&descriptor).ok()?;
        // An op takes a kilobyte. This leaves the empty file that the folder would have without the simulator.
        if self.is_private && fs::remove_file(&path).is_ok() {
            let _ = File::create_new(&path);
        }
        Some((descriptor, file))
    }

    /// The log is a list in YAML. Each entry is parsed alone, so that one of an unknown kind does no harm.
    fn read(&mut self) -> Vec<Annotation> {
        // An unreadable log is an empty one.
        if self.open.as_mut().is_none_or(|(_, file)| file.read_to_end(&mut self.rest).unwrap_or(0) == 0) {
            return Vec::new();
        }
        let text = String::from_utf8_lossy(&self.rest).into_owned();
        let lines = &text[..text.rfind('\n').map_or(0, |end| end + 1)];
        let end_of_line = |start: usize| Some(start + 1 + lines[start + 1..].find('\n')? + 1);
        let (whole, rest) = text.split_at(lines.rfind(LAST_LINE).and_then(end_of_line).unwrap_or(0));
        self.rest = rest.into();
        let bodies = whole.trim_start_matches("- ").split("\n- ").filter_map(|entry| entry.strip_prefix(ENTRY));
        let entries = Vec::from_iter(bodies.filter_map(|body| YamlLoader::load_from_str(body).ok()?.pop()));
        for program in entries.iter().map(|entry| entry["mesh_workload_id"].as_i64()) {
            self.programs += u64::from(program > self.newest_program);
            self.newest_program = self.newest_program.max(program);
        }
        entries.iter().filter_map(op).collect()
    }
}

fn op(entry: &Yaml) -> Option<Annotation> {
    let number = |key: &str| entry[key].as_i64().map(|number| number as u32);
    let specs = entry["parameters"].as_str().unwrap_or_default().split("TensorSpec(").skip(1);
    let (name, inputs) = (entry["name"].as_str()?.into(), specs.filter_map(tensor).collect());
    let event = HostEvent::Op { name, inputs, trace: number("trace_id").filter(|&trace| trace != NO_TRACE) };
    Some(Annotation { next_op: Some(number("runtime_id")?), ..event.into() })
}

/// A `TensorSpec` as TT-Metalium prints it.
fn tensor(spec: &str) -> Option<Tensor> {
    let after = |label: &str| spec.split_once(label).map(|(_, rest)| rest);
    let word =
        |label| after(label)?.split(|it: char| !it.is_ascii_alphanumeric() && it != '_').next().map(String::from);
    let numbers = |label| {
        let items = after(label)?.split_once(']')?.0.split(',').map(str::trim).filter(|item| !item.is_empty());
        items.map(|item| item.parse().ok()).collect::<Option<Vec<u64>>>()
    };
    let shape = numbers("logical_shape=Shape([")?;
    let mut padded_shape = shape.clone();
    for (size, unit) in padded_shape.iter_mut().rev().zip(numbers("Alignment([").unwrap_or_default().iter().rev()) {
        *size = size.checked_next_multiple_of(*unit).unwrap_or(*size);
    }
    Some(Tensor {
        shape,
        padded_shape,
        dtype: word("dtype=DataType::").unwrap_or_default(),
        layout: if spec.contains("TilePageConfig") { "TILE" } else { "ROW_MAJOR" }.into(),
        buffer_type: word("buffer_type=BufferType::").unwrap_or_default(),
        memory_layout: word("memory_layout=TensorMemoryLayout::").unwrap_or_default(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Write;

    const SPEC: &str = "TensorSpec(logical_shape=Shape([1, 3, 40]),tensor_layout=TensorLayout(dtype=DataType::BFLOAT8_B,\
        page_config=PageConfig(config=TilePageConfig(tile=Tile(tile_shape={32, 32}))),memory_config=MemoryConfig(\
        memory_layout=TensorMemoryLayout::HEIGHT_SHARDED,buffer_type=BufferType::L1),alignment=Alignment([32, 32])))";

    fn entry(id: u32, trace: u32) -> String {
        format!(
            "- runtime_entry:\n    mesh_workload_id: {id}\n    runtime_id: {id}\n    name: Add\n    parameters: '[0]: {SPEC}, [1]: {SPEC}'\n    \
             trace_id: {trace}\n    timestamp_ns: 5\n"
        )
    }

    fn create(folder: &tempfile::TempDir, name: &str) -> (File, PathBuf) {
        let path = folder.path().join("inspector").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        (File::create(&path).unwrap(), path)
    }

    #[test]
    fn an_op_is_read_once_it_is_whole_and_a_private_log_leaves_the_folder() {
        let folder = tempfile::tempdir().unwrap();
        let (mut host, path) = create(&folder, "ops.yaml");
        let (mut log, text) = (OpLog::new("ops.yaml", true), entry(7, NO_TRACE) + &entry(8, 2));
        let (early, late) = text.split_at(text.len() - 3);
        host.write_all(early.as_bytes()).unwrap();
        let [Annotation { next_op: Some(7), event: HostEvent::Op { name, inputs, trace: None }, .. }] = &log.take()[..]
        else {
            panic!("not the first op alone")
        };
        let Tensor { shape, padded_shape, dtype, layout, buffer_type, memory_layout, .. } = &inputs[1];
        assert_eq!((&shape[..], &padded_shape[..]), (&[1, 3, 40][..], &[1, 32, 64][..]));
        assert_eq!(
            [name, dtype, layout, buffer_type, memory_layout],
            ["Add", "BFLOAT8_B", "TILE", "L1", "HEIGHT_SHARDED"]
        );
        host.write_all(late.as_bytes()).unwrap();
        assert!(matches!(
            log.take()[..],
            [Annotation { next_op: Some(8), event: HostEvent::Op { trace: Some(2), .. }, .. }]
        ));
        assert_eq!(fs::read(path).unwrap(), b"");
    }

    #[test]
    fn a_log_that_the_host_starts_anew_is_found_again_and_a_users_own_is_kept() {
        let folder = tempfile::tempdir().unwrap();
        let mut log = OpLog::new("anew.yaml", false);
        assert_eq!((log.take().len(), log.programs()), (0, None));
        for (ids, programs) in [([1, 2], 2), ([2, 3], 3)] {
            let (mut host, path) = create(&folder, "anew.yaml");
            write!(host, "- other:\n    source: a: {{\n{}", ids.map(|id| entry(id, NO_TRACE)).concat()).unwrap();
            log.searched = None;
            assert_eq!((log.take().len(), log.programs()), (2, Some(programs)));
            assert!(fs::read_to_string(&path).unwrap().contains("runtime_entry"));
            fs::remove_file(path).unwrap();
        }
    }
}
