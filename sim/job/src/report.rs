//! Faults, notes and hangs, in words.

use crate::Program;
use crate::job::Job;
use crate::symbols::Symbols;
use std::cell::OnceCell;
use std::fmt::Write;
use ttsim_base::{Note, Site};
use ttsim_chip::{Coord, Fault, Waiting};

/// Distinct waits shown before the rest are only counted.
const MAX_WAITS: usize = 20;

/// Renders reports of several lines, without a final newline.
pub struct Reporter<'a> {
    job: &'a Job,
    /// By kernel, parsed at first need.
    symbols: Vec<OnceCell<Symbols<'a>>>,
}

impl<'a> Reporter<'a> {
    pub(crate) fn new(job: &'a Job) -> Self {
        Self { job, symbols: job.kernels.iter().map(|_| OnceCell::new()).collect() }
    }

    /// The broken rule, then the tile, core, cycle, PC and source line.
    pub fn fault(&self, fault: &Fault) -> String {
        let place = self.place(fault.tile, fault.breach.site(), &format!(", cycle {}", fault.at));
        format!("{}\n  {place}", fault.breach)
    }

    /// What was done, the manual's page, and where.
    pub fn note(&self, tile: Coord, note: &Note) -> String {
        format!("{note}\n  {}", self.place(tile, Some(note.site), ""))
    }

    /// Where each core stands and what it waits for. Tiles in the same state share an entry.
    pub fn waiting(&self, cores: &[Waiting]) -> String {
        let mut groups: Vec<(_, &Waiting, usize)> = Vec::new();
        for core in cores {
            let state = (self.kernel_index(core.tile, core.site), core.site, core.to_string());
            match groups.iter_mut().find(|group| group.0 == state) {
                Some((.., others)) => *others += 1,
                None => groups.push((state, core, 0)),
            }
        }
        let mut entries: Vec<String> = Vec::new();
        for (_, core, others) in groups.iter().take(MAX_WAITS) {
            let others = if *others == 0 { String::new() } else { format!(", and {others} more like it") };
            entries.push(format!("  {}", self.place(core.tile, Some(core.site), &format!("{others}: {core}"))));
        }
        if groups.len() > MAX_WAITS {
            entries.push(format!("  and {} more cores", groups[MAX_WAITS..].iter().map(|it| it.2 + 1).sum::<usize>()));
        }
        entries.join("\n")
    }

    /// A line that names the tile, core and PC and ends with `detail`, then a line for each frame.
    fn place(&self, tile: Coord, site: Option<Site>, detail: &str) -> String {
        let name = match self.job.spec.logical(tile) {
            Some((column, row)) => format!("tile {column},{row} (NoC {},{})", tile.x, tile.y),
            None => format!("tile at NoC {},{}", tile.x, tile.y),
        };
        match site {
            Some(site) => format!("{name}, {}, PC {:#x}{detail}{}", site.core, site.pc, self.source(tile, site)),
            None => name + detail,
        }
    }

    fn source(&self, tile: Coord, site: Site) -> String {
        let Some(index) = self.kernel_index(tile, site) else { return String::new() };
        let program = &self.job.kernels[index].kernel.program;
        let frames = self.symbols[index].get_or_init(|| Symbols::new(program.file())).frames(site.pc);
        let mut text = String::new();
        for (depth, frame) in frames.iter().enumerate() {
            let _ = write!(text, "\n    {} {frame}", if depth == 0 { "in" } else { "inlined into" });
        }
        let outermost = frames.last().and_then(|frame| frame.function.as_deref());
        if let Some(hint) = self.hint(program, site.pc, outermost, frames.iter().any(|frame| frame.source.is_some())) {
            let _ = write!(text, "\n    {hint}");
        }
        text
    }

    fn hint(&self, program: &Program, pc: u32, function: Option<&str>, has_lines: bool) -> Option<String> {
        let name = program.name();
        if !program.l1_ranges(&self.job.spec).any(|range| range.contains(&pc)) {
            let cause =
                if pc == 0 { ": a null function was called, or _start returned without the exit call" } else { "" };
            Some(format!("this address is outside {name}{cause}"))
        } else if function == Some("_cstart") {
            Some("picolibc's default start-up code loops when main returns; link with --crt0=hosted".into())
        } else {
            (!has_lines).then(|| format!("{name} has no source line for this address; build it with -g"))
        }
    }

    fn kernel_index(&self, tile: Coord, site: Site) -> Option<usize> {
        let tile = self.job.spec.logical(tile)?;
        self.job.kernels.iter().position(|kernel| kernel.tiles.contains(tile) && kernel.cores.contains(&site.core))
    }
}
