//! The `monitor` commands.

use crate::control::Control;
use crate::threads::Threads;
use std::ops::RangeInclusive;
use ttsim_base::CoreId;
use ttsim_chip::TileView;
use ttsim_debug::tile_name;
use ttsim_isa::formats::DataFormat;
use ttsim_machine::Machine;
use ttsim_tensix::Coprocessor;

const HELP: &str = "\
Commands for the current thread's tile:
  dst [ROWS] [bf16|fp16|fp32|int32|raw]  the Dst register; ROWS is a row or a range, such as 3 or 0-63 (default 0-15)
  srca [ROWS], srcb [ROWS]               both banks of SrcA or SrcB
  lregs [fp32|int32|raw]                 the Vector Unit's registers
  cb                                     the circular buffers
Commands for the whole chip:
  noc                                    the NoC requests and responses in flight
  cycle                                  the cycles simulated so far
  catch [TEXT]                           stop when a core next enters a kernel whose path contains TEXT";

const DEFAULT_ROWS: RangeInclusive<usize> = 0..=15;
const DST_ROWS: usize = 1024;
const SRC_ROWS: usize = 64;
const LANES_IN_A_LINE: usize = 8;

pub(crate) fn answer(machine: &Machine, control: &mut Control, thread: CoreId, command: &str) -> String {
    let words: Vec<_> = command.split_whitespace().collect();
    let tile = tile_name(machine.cluster(), thread.tile);
    let answer = match (words.as_slice(), machine.tile(thread.tile).and_then(TileView::coprocessor)) {
        (["dst", arguments @ ..], Some(tensix)) => dst(tensix, &tile, arguments),
        (["srca", arguments @ ..], Some(tensix)) => src(tensix, &tile, 0, arguments),
        (["srcb", arguments @ ..], Some(tensix)) => src(tensix, &tile, 1, arguments),
        (["lregs", arguments @ ..], Some(tensix)) => lregs(tensix, &tile, arguments),
        (["cb"], _) => buffers(machine, &control.threads, thread),
        (["noc"], _) => Some(transfers(machine, &control.threads)),
        (["cycle"], _) => Some(ttsim_debug::cycle_name(machine, machine.horizon())),
        (["catch", text @ ..], _) => {
            control.caught_kernel = Some(text.join(" "));
            Some("the run will stop when a core enters a matching kernel".into())
        }
        ([] | ["help"], _) => Some(HELP.into()),
        _ => None,
    };
    answer.unwrap_or_else(|| format!("invalid monitor command `{}`\n{HELP}", command.trim()))
}

/// Takes the rows from the front of the arguments, if they are there.
fn rows<'a>(arguments: &'a [&'a str], count: usize) -> Option<(RangeInclusive<usize>, &'a [&'a str])> {
    match arguments {
        [text, rest @ ..] if text.starts_with(|first: char| first.is_ascii_digit()) => {
            let (first, last) = text.split_once('-').unwrap_or((text, text));
            let rows = first.parse().ok()?..=last.parse().ok()?;
            (!rows.is_empty() && *rows.end() < count).then_some((rows, rest))
        }
        _ => Some((DEFAULT_ROWS, arguments)),
    }
}

/// Every format of these registers fits `f32`, whose shortest form is the one to show.
fn float(value: f32) -> String {
    if value == 0.0 || (1e-4..1e7).contains(&value.abs()) { value.to_string() } else { format!("{value:e}") }
}

fn line(label: impl std::fmt::Display, cells: impl IntoIterator<Item = String>) -> String {
    cells.into_iter().fold(format!("\n{label:>5}"), |line, cell| format!("{line} {cell:>8}"))
}

fn dst(tensix: &Coprocessor, tile: &str, arguments: &[&str]) -> Option<String> {
    let (rows, rest) = rows(arguments, DST_ROWS)?;
    let formats = [
        ("bf16", DataFormat::Bf16),
        ("fp16", DataFormat::Fp16),
        ("fp32", DataFormat::Fp32),
        ("int32", DataFormat::Int32),
        ("raw", DataFormat::Int16),
    ];
    let (name, format) = formats.into_iter().find(|&(name, format)| match rest {
        [] => format == tensix.dst_format(),
        _ => rest == [name],
    })?;
    let cell = |value: f64| match format {
        DataFormat::Int32 => value.to_string(),
        DataFormat::Int16 => format!("{:#06x}", value as u16),
        _ => float(value as f32),
    };
    let row = |row| match tensix.dst_row(format, row) {
        Some(values) => line(format!("{row}:"), values.map(cell)),
        None => line(format!("{row}:"), ["cleared".into()]),
    };
    Some(format!("Dst of {tile}, as {name}{}", rows.map(row).collect::<String>()))
}

fn src(tensix: &Coprocessor, tile: &str, file: usize, arguments: &[&str]) -> Option<String> {
    let (rows, []) = rows(arguments, SRC_ROWS)? else { return None };
    let mut text = format!("{} of {tile}", ["SrcA", "SrcB"][file]);
    for (index, bank) in tensix.src_contents(file).into_iter().enumerate() {
        let owner = if bank.valid { "the Matrix Unit" } else { "the unpacker" };
        text += &format!("\nbank {index}, owned by {owner}{}", if bank.current { ", read next" } else { "" });
        text.extend(rows.clone().map(|row| line(format!("{row}:"), bank.rows[row].map(|value| float(value as f32)))));
    }
    Some(text)
}

fn lregs(tensix: &Coprocessor, tile: &str, arguments: &[&str]) -> Option<String> {
    let cell: fn(u32) -> String = match arguments {
        [] | ["fp32"] => |bits| float(f32::from_bits(bits)),
        ["int32"] => |bits| (bits as i32).to_string(),
        ["raw"] => |bits| format!("{bits:#010x}"),
        _ => return None,
    };
    let mut text = format!("LRegs of {tile}");
    for (index, lanes) in tensix.lregs().iter().enumerate() {
        let label = format!("L{index}:");
        if lanes.iter().all(|&lane| lane == lanes[0]) {
            text += &(line(label, [cell(lanes[0])]) + " in every lane");
            continue;
        }
        for (part, lanes) in lanes.chunks(LANES_IN_A_LINE).enumerate() {
            text += &line(if part == 0 { label.as_str() } else { "" }, lanes.iter().copied().map(cell));
        }
    }
    Some(text)
}

fn buffers(machine: &Machine, threads: &Threads, thread: CoreId) -> Option<String> {
    let (tile, name) = (machine.tile(thread.tile)?, tile_name(machine.cluster(), thread.tile));
    let launch = threads.sources().launch(tile);
    let mut text = format!("{name} has {} circular buffers", launch.buffers.len());
    for buffer in &launch.buffers {
        let [pushed, popped] = buffer.counts(tile);
        let (full, format) = (pushed.wrapping_sub(popped), buffer.format.map(|format| format!(", {format}")));
        text += &format!(
            "\n{:>3}: {full} of {} pages full ({pushed} pushed, {popped} popped); {:#x?}, pages of {} bytes{}",
            buffer.index,
            buffer.pages,
            buffer.memory,
            buffer.page_bytes,
            format.unwrap_or_default()
        );
    }
    Some(text)
}

fn transfers(machine: &Machine, threads: &Threads) -> String {
    let transfers: Vec<_> = machine.chips().iter().flat_map(|machine| machine.transfers()).collect();
    let mut text = format!("in flight: {}", transfers.len());
    for transfer in transfers {
        let issuer = CoreId { tile: transfer.issuer, kind: transfer.site.core };
        text += &format!("\n{transfer}\n  for {}", threads.place(machine, issuer, transfer.site.pc));
    }
    text
}
