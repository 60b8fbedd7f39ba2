//! The connection to GDB.

use crate::say;
use gdbstub::conn::Connection;
use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Duration;

/// The most text in one packet for GDB's console.
const CONSOLE_BYTES: usize = 1024;
const THREAD_LIST_REQUEST: &[u8] = b"$qfThreadInfo";
/// How often a wait for GDB looks whether the run is to stop.
const WAIT_PERIOD: Duration = Duration::from_millis(20);

/// Tells whether a signal has asked the run to stop.
pub(crate) type ShouldStop = Arc<dyn Fn() -> bool + Send + Sync>;

pub(crate) struct Link {
    reader: BufReader<TcpStream>,
    writer: BufWriter<TcpStream>,
    should_stop: ShouldStop,
    /// The first bytes of the packet that is being read.
    packet: Vec<u8>,
}

impl Connection for Link {
    type Error = io::Error;

    fn write(&mut self, byte: u8) -> io::Result<()> {
        self.writer.write_all(&[byte])
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

fn is_timeout(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted)
}

impl Link {
    /// Waits for one connection, on the loopback interface only. `listens` is told the port. `None` if the run is to stop.
    pub(crate) fn accept(port: u16, should_stop: ShouldStop, listens: impl FnOnce(u16)) -> io::Result<Option<Self>> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        listener.set_nonblocking(true)?;
        say(format_args!("waiting for GDB: target remote {}", listener.local_addr()?));
        listens(listener.local_addr()?.port());
        let stream = loop {
            match listener.accept() {
                Ok((stream, _)) => break stream,
                Err(_) if should_stop() => return Ok(None),
                Err(error) if is_timeout(&error) => std::thread::sleep(WAIT_PERIOD),
                Err(error) => return Err(error),
            }
        };
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(WAIT_PERIOD))?;
        Ok(Some(Self {
            reader: BufReader::new(stream.try_clone()?),
            writer: BufWriter::new(stream),
            should_stop,
            packet: Vec::new(),
        }))
    }

    /// The next byte from GDB, which stays to be read. Unless `wait` is set, there may be none.
    pub(crate) fn peek(&mut self, wait: bool) -> io::Result<Option<u8>> {
        self.writer.flush()?;
        let polls = !wait && self.reader.buffer().is_empty();
        loop {
            if polls {
                self.reader.get_ref().set_nonblocking(true)?;
            }
            let read = self.reader.fill_buf().map(|bytes| bytes.first().copied());
            if polls {
                self.reader.get_ref().set_nonblocking(false)?;
            }
            match read {
                Ok(None) => return Err(io::Error::other("GDB closed the connection")),
                Err(error) if !is_timeout(&error) => return Err(error),
                Err(_) if !wait => return Ok(None),
                Err(_) if (self.should_stop)() => return Err(io::Error::other("the run was asked to stop")),
                Err(_) => {}
                byte => return byte,
            }
        }
    }

    /// The same, and takes the byte.
    pub(crate) fn read(&mut self, wait: bool) -> io::Result<Option<u8>> {
        let Some(byte) = self.peek(wait)? else { return Ok(None) };
        self.reader.consume(1);
        if byte == b'$' {
            self.packet.clear();
        }
        if self.packet.len() <= THREAD_LIST_REQUEST.len() {
            self.packet.push(byte);
        }
        Ok(Some(byte))
    }

    /// Whether GDB has just asked for the list of threads. gdbstub makes the same call for other packets too.
    pub(crate) fn asks_for_threads(&self) -> bool {
        self.packet == THREAD_LIST_REQUEST
    }

    /// Prints in GDB's console, which the protocol allows while the target runs and gdbstub has no call for.
    pub(crate) fn print(&mut self, text: &str) -> io::Result<()> {
        for part in format!("{text}\n").as_bytes().chunks(CONSOLE_BYTES) {
            let body = part.iter().fold("O".to_owned(), |body, byte| body + &format!("{byte:02x}"));
            write!(self.writer, "${body}#{:02x}", body.bytes().fold(0, u8::wrapping_add))?;
        }
        Ok(())
    }
}
