//! The logs in which TT-Metalium's inspector tells of each op before it is enqueued, and of each buffer.

use super::log_file::LogFile;
use crate::annotations::{Annotation, HostEvent};
use ttsim_reports::Tensor;
use yaml_rust2::Yaml;

/// With this variable set to 1, TT-Metalium logs its ops.
pub const LOG_OPS: &str = "TT_METAL_INSPECTOR_LOG_RUNTIME_ENTRIES";
/// Set with [`LOG_OPS`] unless the user has set that, and so wants the log kept.
pub const OWNS_OP_LOG: &str = "TTSIM_OWNS_OP_LOG";
/// With this variable set to 1 too, it logs its buffers.
pub const LOG_BUFFERS: &str = "TT_METAL_INSPECTOR_LOG_MESH_BUFFERS";
/// Set with [`LOG_BUFFERS`] unless the user has set that.
pub const OWNS_BUFFER_LOG: &str = "TTSIM_OWNS_BUFFER_LOG";
/// The `trace_id` of an op that is in no trace.
const NO_TRACE: u32 = u32::MAX;
/// The kinds of entry.
const OP: &str = "runtime_entry";
const ALLOCATED: &str = "mesh_buffer_allocated";
const FREED: &str = "mesh_buffer_deallocated";

/// Reads the ops that this process's TT-Metalium enqueues, and the buffers that it allocates.
pub struct OpLog {
    ops: LogFile,
    buffers: Option<LogFile>,
    /// The number of different programs so far, and the host's number for the newest.
    programs: u64,
    newest_program: Option<i64>,
}

impl OpLog {
    /// `None` if TT-Metalium has not been asked to log its ops.
    pub fn of_this_process() -> Option<Self> {
        let is_set = |name| std::env::var_os(name).is_some_and(|value| value == "1");
        let buffers = is_set(LOG_BUFFERS).then(|| buffer_log("mesh_buffers_log.yaml", is_set(OWNS_BUFFER_LOG)));
        is_set(LOG_OPS).then(|| Self { buffers, ..Self::new("mesh_workloads_log.yaml", is_set(OWNS_OP_LOG)) })
    }

    fn new(name: &'static str, is_private: bool) -> Self {
        Self { ops: LogFile::new(name, &[OP], is_private), buffers: None, programs: 0, newest_program: None }
    }

    /// The ops and buffers since the last call, in the host's order.
    pub fn take(&mut self) -> Vec<Annotation> {
        let mut entries = self.ops.take();
        for program in entries.iter().map(|(_, entry)| entry["mesh_workload_id"].as_i64()) {
            self.programs += u64::from(program > self.newest_program);
            self.newest_program = self.newest_program.max(program);
        }
        if let Some(buffers) = &mut self.buffers {
            entries.extend(buffers.take());
            entries.sort_by_key(|(_, entry)| entry["timestamp_ns"].as_i64());
        }
        entries.iter().filter_map(|(kind, entry)| if *kind == OP { op(entry) } else { buffer(kind, entry) }).collect()
    }

    /// How many of the ops so far have missed the program cache; `None` while there is no log.
    pub fn programs(&self) -> Option<u64> {
        self.ops.is_open().then_some(self.programs)
    }
}

fn buffer_log(name: &'static str, is_private: bool) -> LogFile {
    LogFile::new(name, &[ALLOCATED, FREED], is_private)
}

fn buffer(kind: &str, entry: &Yaml) -> Option<Annotation> {
    let number = |key: &str| entry[key].as_i64().map(|number| number as u64);
    let key = number("id")?;
    if kind == FREED {
        return Some(HostEvent::Free { key }.into());
    }
    let in_l1 = match entry["buffer_type"].as_str()? {
        "DRAM" | "TRACE" => false,
        "L1" | "L1_SMALL" => true,
        _ => return None,
    };
    Some(HostEvent::Allocate { key, in_l1, address: number("address")?, bytes: number("device_local_size")? }.into())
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
    use std::fs::{self, File};
    use std::io::Write;
    use std::path::PathBuf;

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
            log.ops.searched = None;
            assert_eq!((log.take().len(), log.programs()), (2, Some(programs)));
            assert!(fs::read_to_string(&path).unwrap().contains("runtime_entry"));
            fs::remove_file(path).unwrap();
        }
    }
}
