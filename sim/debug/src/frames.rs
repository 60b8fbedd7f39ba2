//! A backtrace in a report. It begins with the kernel's own line and its text, and the libraries' frames are folded.

use crate::backtrace::MOST_CALLERS;
use crate::code::Code;
use crate::image::Frame;
use crate::metalium::kernel_name;
use crate::paths;
use std::fmt::Write;
use ttsim_reports::table::printable;

/// Possible callers shown.
const MAX_CHOICES: usize = 6;

pub(crate) fn is_library(frame: &Frame) -> bool {
    frame.source.as_ref().is_some_and(|(file, _)| paths::is_library(file))
}

fn function(frame: &Frame) -> String {
    printable(frame.function.as_deref().unwrap_or("an unnamed function"))
}

/// "read_page at reader.cpp:12".
fn place(frame: &Frame, elf: &str) -> String {
    let at = |(file, line): &(String, u32)| format!(" at {}:{line}", paths::shorten(&paths::resolve(file, elf)));
    function(frame) + &frame.source.as_ref().map(at).unwrap_or_default()
}

/// The text of a frame's line, after a newline.
fn quotation(frame: &Frame, elf: &str) -> Option<String> {
    let (file, line) = frame.source.as_ref()?;
    let path = paths::resolve(file, elf);
    // TT-Metalium builds a kernel again if its text has changed, whatever the dates are.
    let is_stale = kernel_name(elf.as_ref()).is_none() && paths::is_newer(&path, elf);
    let caveat = if is_stale { "   (the file changed after the ELF was built)" } else { "" };
    Some(format!("\n      | {}{caveat}", paths::source_text(&path, *line)?))
}

/// One line for the library's frames that a kernel's line has called, which are innermost first.
fn folded(frames: &[Frame], elf: &str) -> Option<String> {
    Some(match frames {
        [] => return None,
        [only] => format!("\n      inside {}", place(only, elf)),
        [inner, .., outer] => format!("\n      inside {}, down to {}", function(outer), place(inner, elf)),
    })
}

/// The lines for frames that are innermost first, each after a newline. The first starts with `link`.
fn lines(frames: &[Frame], elf: &str, link: &str) -> String {
    let first = frames.iter().position(|frame| !is_library(frame));
    let (inner, shown) = frames.split_at(first.unwrap_or(0));
    let Some((own, callers)) = shown.split_first() else { return String::new() };
    let mut text = format!("\n    {link} {}", place(own, elf));
    text.extend(quotation(own, elf).into_iter().chain(folded(inner, elf)));
    for frame in callers.iter().filter(|frame| first.is_none() || !is_library(frame)) {
        let link = if frame.holds_inline { "inlined into" } else { "called from" };
        let _ = write!(text, "\n    {link} {}", place(frame, elf));
    }
    text
}

/// The lines of a backtrace, each after a newline, and what to do if they tell too little.
pub(crate) fn frame_lines(code: Option<&Code>, pc: u32, frames: &[Frame]) -> String {
    let mut text = lines(frames, code.map_or("", |code| code.image.name()), "in");
    text.extend(code.and_then(|code| hint(code, pc, frames)).map(|hint| format!("\n    {hint}")));
    text
}

fn hint(code: &Code, pc: u32, frames: &[Frame]) -> Option<String> {
    let name = printable(code.image.name());
    // The function that the innermost frames are inlined into.
    let function = frames.get(frames.iter().skip(1).take_while(|frame| frame.holds_inline).count());
    if !code.contains(pc) {
        let cause =
            if pc == 0 { ": a null function pointer was called, or _start returned without the exit call" } else { "" };
        Some(format!("this address is outside {name}{cause}"))
    } else if function.and_then(|frame| frame.function.as_deref()) == Some("_cstart") {
        Some("picolibc's default start-up code loops when main returns; link with --crt0=hosted".into())
    } else {
        let has_lines = frames.iter().any(|frame| frame.source.is_some());
        (!has_lines).then(|| format!("{name} has no source line for this address; build it with -g"))
    }
}

/// The calls that led to an instruction, from a search of the code.
#[derive(Default)]
pub(crate) struct Callers {
    /// The frames that are certain, innermost first.
    pub(crate) frames: Vec<Frame>,
    /// The frames of each call that may have led to those.
    choices: Vec<Vec<Frame>>,
}

impl Callers {
    pub(crate) fn find(code: &Code, pc: u32, word: impl Fn(u32) -> Option<u32>) -> Self {
        let (mut frames, mut calls) = (Vec::new(), vec![pc]);
        for _ in 0..=MOST_CALLERS {
            let [pc] = calls[..] else { break };
            frames.extend(code.frames(pc));
            calls = code.calls_to(pc, &word);
        }
        let mut choices: Vec<_> = calls.into_iter().map(|pc| code.frames(pc)).collect();
        choices.sort();
        choices.dedup();
        if choices.len() == 1 {
            frames.extend(choices.remove(0));
        }
        Self { frames, choices }
    }

    pub(crate) fn lines(&self, code: &Code, pc: u32) -> String {
        // Where the kernel's line is known, callers in a library add nothing.
        let has_own = !self.frames.iter().all(is_library);
        let choices = self.choices.iter().filter(|frames| !(has_own && frames.iter().all(is_library)));
        let choice = |frames: &Vec<Frame>| lines(frames, code.image.name(), "perhaps called from");
        frame_lines(Some(code), pc, &self.frames) + &choices.take(MAX_CHOICES).map(choice).collect::<String>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frames(stack: &[(&str, &str)]) -> Vec<Frame> {
        let frame = |(&(function, file), line): (&(&str, &str), u32)| Frame {
            function: Some(function.into()),
            source: Some((file.into(), line)),
            holds_inline: false,
        };
        stack.iter().zip(1..).map(frame).collect()
    }

    #[test]
    fn the_kernels_line_comes_first_and_the_libraries_are_folded() {
        let api = "/env/site-packages/ttnn/tt_metal/hw/inc/api.h";
        let stack =
            [("put", api), ("issue", api), ("read", api), ("fill", "/a.cpp"), ("main", "/a.cpp"), ("_start", api)];
        let expected = "
    in fill at /a.cpp:4
      inside read, down to put at ttnn/tt_metal/hw/inc/api.h:1
    called from main at /a.cpp:5";
        assert_eq!(frame_lines(None, 0, &frames(&stack)), expected);
    }

    #[test]
    fn firmware_is_shown_whole() {
        let stack = [("wait", "/t/tt_metal/hw/a.h"), ("main", "/t/tt_metal/hw/b.cc")];
        let expected = "\n    in wait at /t/tt_metal/hw/a.h:1\n    called from main at /t/tt_metal/hw/b.cc:2";
        assert_eq!(frame_lines(None, 0, &frames(&stack)), expected);
    }
}
