//! A line of text in the terminal's last row, which other programs' output never meets.
//!
//! The host program writes straight to the terminal, so the line cannot make way for it as that of `ttsim run` does.
//! Instead the rows above become the scrolling region, as under `apt`. Each change is one write, which leaves the cursor
//! where it was, so it does no harm in the middle of the host's line.

use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::process::getpgrp;
use rustix::termios::{LocalModes, tcgetattr, tcgetpgrp, tcgetwinsize};
use std::io::{self, Write};

// The VT100's DECSC, DECRC and DECSTBM, and its other controls.
const SAVE_CURSOR: &str = "\x1b7";
const RESTORE_CURSOR: &str = "\x1b8";
const SCROLL_ALL_ROWS: &str = "\x1b[r";
/// Scrolls if the cursor is in the last row, and keeps its column.
const LEAVE_LAST_ROW: &str = "\x1bD\x1b[A";
const PLAIN_STYLE: &str = "\x1b[m";
const ERASE_ROW: &str = "\x1b[2K";
const ERASE_BELOW: &str = "\x1b[J";

/// The line on stderr's terminal. It is gone when this is dropped.
#[derive(Default)]
pub struct StatusLine {
    /// The terminal's rows and columns when the line was last drawn, while it is there.
    size: Option<(u16, u16)>,
}

/// The terminal's rows and columns, unless the line has to stay away.
fn usable_size() -> Option<(u16, u16)> {
    let terminal = io::stderr();
    // A program that reads single keys, such as a prompt or a pager, draws the screen as it likes.
    let reads_lines = tcgetattr(&terminal).ok()?.local_modes.contains(LocalModes::ICANON);
    let is_in_background = tcgetpgrp(&terminal).is_ok_and(|foreground| foreground != getpgrp());
    let size = tcgetwinsize(&terminal).ok().filter(|size| size.ws_row > 2 && size.ws_col > 1)?;
    // Of several runs on one terminal, as under `make -j`, the first has the row until it ends.
    let has_row = || fcntl_lock(&terminal, FlockOperation::NonBlockingLockExclusive).is_ok();
    (reads_lines && !is_in_background && has_row()).then_some((size.ws_row, size.ws_col))
}

/// If the terminal has gone, there is nobody left to tell.
fn write(controls: &str) {
    let _ = io::stderr().write_all(controls.as_bytes());
}

impl StatusLine {
    /// Shows as much of `text` as fits, which must be ASCII.
    pub fn show(&mut self, text: &str) {
        let size = usable_size();
        if size != self.size {
            self.hide();
        }
        let Some((rows, columns)) = size else { return };
        let make_room = if self.size.replace((rows, columns)).is_none() { LEAVE_LAST_ROW } else { "" };
        let (above, width) = (rows - 1, usize::from(columns - 1));
        write(&format!(
            "{make_room}{SAVE_CURSOR}\x1b[1;{above}r\x1b[{rows}H{PLAIN_STYLE}{ERASE_ROW}{text:.width$}{RESTORE_CURSOR}"
        ));
    }

    /// Gives the row back.
    pub fn hide(&mut self) {
        let Some((rows, columns)) = self.size.take() else { return };
        let is_resized = tcgetwinsize(io::stderr()).is_ok_and(|size| (size.ws_row, size.ws_col) != (rows, columns));
        write(&match is_resized {
            // The terminal has moved the line to some row below the cursor.
            true => format!("{SAVE_CURSOR}{SCROLL_ALL_ROWS}{RESTORE_CURSOR}{ERASE_BELOW}"),
            false => format!("{SAVE_CURSOR}{SCROLL_ALL_ROWS}\x1b[{rows}H{ERASE_ROW}{RESTORE_CURSOR}"),
        });
    }
}

impl Drop for StatusLine {
    fn drop(&mut self) {
        self.hide();
    }
}
