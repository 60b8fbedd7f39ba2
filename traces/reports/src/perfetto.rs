//! Traces in Perfetto's format: a `Trace` of `TracePacket`s, each a track's descriptor or an event on one.
//!
//! The field numbers are those of `perfetto_trace.proto`. A trace is only its packets one after another, and readers
//! sort them by time, so each is written as soon as it is known.

use std::fmt::Display;
use std::io::{self, Write};
use ttsim_traces::Cycle;

const TRACE_PACKET: u32 = 1;

mod packet {
    pub(super) const TIMESTAMP: u32 = 8;
    pub(super) const SEQUENCE: u32 = 10;
    pub(super) const EVENT: u32 = 11;
    pub(super) const TRACK: u32 = 60;
}

mod track {
    pub(super) const UUID: u32 = 1;
    pub(super) const NAME: u32 = 2;
    pub(super) const PARENT: u32 = 5;
    pub(super) const COUNTER: u32 = 8;
    pub(super) const CHILD_ORDERING: u32 = 11;
    pub(super) const RANK: u32 = 12;
    pub(super) const BY_RANK: u64 = 3;
    /// In its `CounterDescriptor`.
    pub(super) const UNIT_NAME: u32 = 6;
}

mod event {
    pub(super) const ANNOTATION: u32 = 4;
    pub(super) const TYPE: u32 = 9;
    pub(super) const TRACK: u32 = 11;
    pub(super) const NAME: u32 = 23;
    pub(super) const VALUE: u32 = 30;
    pub(super) const BEGIN: u64 = 1;
    pub(super) const END: u64 = 2;
    pub(super) const COUNTER: u64 = 4;
    /// In a `DebugAnnotation`.
    pub(super) const ANNOTATION_TEXT: u32 = 6;
    pub(super) const ANNOTATION_NAME: u32 = 10;
}

/// A protocol buffer as it is written.
#[derive(Default)]
struct Message(Vec<u8>);

impl Message {
    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }

    fn number(&mut self, field: u32, value: u64) {
        self.varint((field << 3).into());
        self.varint(value);
    }

    /// A field whose length comes before it. Most lengths fit the one byte that is left for them.
    fn nested(&mut self, field: u32, contents: impl FnOnce(&mut Self)) {
        self.varint((field << 3 | 2).into());
        let place = self.0.len();
        self.0.push(0);
        contents(self);
        match self.0.len() - place - 1 {
            bytes @ ..0x80 => self.0[place] = bytes as u8,
            bytes => {
                let mut length = Self::default();
                length.varint(bytes as u64);
                self.0.splice(place..=place, length.0);
            }
        }
    }

    fn text(&mut self, field: u32, text: impl Display) {
        // A vector takes any write.
        self.nested(field, |message| drop(write!(message.0, "{text}")));
    }
}

/// A row of the trace. Siblings are shown in the order of their numbers, which are not 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Track(pub u32);

/// Writes a trace.
pub struct Trace<W> {
    to: W,
    clock_mhz: u32,
    opening: u32,
    message: Message,
}

impl<W: Write> Trace<W> {
    /// An empty trace whose cycles become nanoseconds at this clock. Each opening of the device has tracks of its
    /// own, so that the traces of several can follow each other in one file.
    pub fn new(to: W, clock_mhz: u32, opening: u32) -> Self {
        Self { to, clock_mhz, opening, message: Message::default() }
    }

    fn uuid(&self, track: Track) -> u64 {
        u64::from(self.opening) << 32 | u64::from(track.0)
    }

    /// What it has been written to.
    pub fn output(&self) -> &W {
        &self.to
    }

    fn packet(&mut self, contents: impl FnOnce(&mut Message)) -> io::Result<()> {
        self.message.0.clear();
        self.message.nested(TRACE_PACKET, |message| {
            message.number(packet::SEQUENCE, 1);
            contents(message);
        });
        self.to.write_all(&self.message.0)
    }

    /// Declares a track of slices or, with a unit, of a counter.
    pub fn declare(
        &mut self,
        id: Track,
        parent: Option<Track>,
        name: impl Display,
        unit: Option<&str>,
    ) -> io::Result<()> {
        let (uuid, parent) = (self.uuid(id), parent.map(|parent| self.uuid(parent)));
        self.packet(|message| {
            message.nested(packet::TRACK, |message| {
                message.number(track::UUID, uuid);
                message.text(track::NAME, name);
                message.number(track::RANK, id.0.into());
                parent.into_iter().for_each(|parent| message.number(track::PARENT, parent));
                match unit {
                    Some(unit) => message.nested(track::COUNTER, |message| message.text(track::UNIT_NAME, unit)),
                    None => message.number(track::CHILD_ORDERING, track::BY_RANK),
                }
            });
        })
    }

    fn event(&mut self, track: Track, at: Cycle, kind: u64, rest: impl FnOnce(&mut Message)) -> io::Result<()> {
        let nanoseconds = at.0.saturating_mul(1000) / u64::from(self.clock_mhz.max(1));
        let uuid = self.uuid(track);
        self.packet(|message| {
            message.number(packet::TIMESTAMP, nanoseconds);
            message.nested(packet::EVENT, |message| {
                message.number(event::TYPE, kind);
                message.number(event::TRACK, uuid);
                rest(message);
            });
        })
    }

    /// Begins a slice, with named remarks.
    pub fn begin(&mut self, track: Track, at: Cycle, name: impl Display, remarks: &[(&str, &str)]) -> io::Result<()> {
        self.event(track, at, event::BEGIN, |message| {
            message.text(event::NAME, name);
            for (name, text) in remarks {
                message.nested(event::ANNOTATION, |message| {
                    message.text(event::ANNOTATION_NAME, name);
                    message.text(event::ANNOTATION_TEXT, text);
                });
            }
        })
    }

    /// Ends the innermost slice of a track.
    pub fn end(&mut self, track: Track, at: Cycle) -> io::Result<()> {
        self.event(track, at, event::END, |_| {})
    }

    /// Sets a counter.
    pub fn count(&mut self, track: Track, at: Cycle, value: u64) -> io::Result<()> {
        self.event(track, at, event::COUNTER, |message| message.number(event::VALUE, value))
    }
}
