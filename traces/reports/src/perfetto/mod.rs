//! Traces in Perfetto's format: a `Trace` of `TracePacket`s, each a track's descriptor or an event on one.
//!
//! A trace is only its packets one after another, and readers sort them by time, so each is written as soon as it is
//! known.

mod proto;

use prost::Message;
use proto::{CounterDescriptor, DebugAnnotation, EventType, TracePacket, TrackDescriptor, TrackEvent};
use std::fmt::{Display, Write as _};
use std::io::{self, Write};
use ttsim_traces::Cycle;

/// A row of the trace. Siblings are shown in the order of their numbers, which are not 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Track(pub u32);

/// Writes a trace.
pub struct Trace<W> {
    to: W,
    clock_mhz: u32,
    opening: u32,
    /// The last event and its bytes. Both are used again, since a trace has many millions.
    event: proto::Trace,
    bytes: Vec<u8>,
}

fn packet(packet: TracePacket) -> proto::Trace {
    proto::Trace { packet: TracePacket { trusted_packet_sequence_id: 1, ..packet } }
}

impl<W: Write> Trace<W> {
    /// An empty trace whose cycles become nanoseconds at this clock. Each opening of the device has tracks of its
    /// own, so that the traces of several can follow each other in one file.
    pub fn new(to: W, clock_mhz: u32, opening: u32) -> Self {
        Self { to, clock_mhz, opening, event: packet(TracePacket::default()), bytes: Vec::new() }
    }

    fn uuid(&self, track: Track) -> u64 {
        u64::from(self.opening) << 32 | u64::from(track.0)
    }

    /// What it has been written to.
    pub fn output(&self) -> &W {
        &self.to
    }

    /// Declares a track of slices or, with a unit, of a counter.
    pub fn declare(
        &mut self,
        id: Track,
        parent: Option<Track>,
        name: impl Display,
        unit: Option<&str>,
    ) -> io::Result<()> {
        let track_descriptor = Some(TrackDescriptor {
            uuid: self.uuid(id),
            name: name.to_string(),
            parent_uuid: parent.map(|parent| self.uuid(parent)),
            counter: unit.map(|unit| CounterDescriptor { unit_name: unit.into() }),
            child_ordering: unit.is_none().then_some(proto::ChildOrdering::Explicit.into()),
            sibling_order_rank: id.0.cast_signed(),
        });
        self.to.write_all(&packet(TracePacket { track_descriptor, ..TracePacket::default() }).encode_to_vec())
    }

    fn event(
        &mut self,
        track: Track,
        at: Cycle,
        kind: EventType,
        fill: impl FnOnce(&mut TrackEvent),
    ) -> io::Result<()> {
        let (uuid, packet) = (self.uuid(track), &mut self.event.packet);
        packet.timestamp = Some(at.0.saturating_mul(1000) / u64::from(self.clock_mhz.max(1)));
        let event = packet.track_event.get_or_insert_default();
        event.clear();
        (event.r#type, event.track_uuid) = (kind.into(), uuid);
        fill(event);
        self.bytes.clear();
        self.event.encode(&mut self.bytes)?;
        self.to.write_all(&self.bytes)
    }

    fn named_event(
        &mut self,
        (track, at, kind): (Track, Cycle, EventType),
        name: impl Display,
        annotations: &[(&str, &str)],
    ) -> io::Result<()> {
        self.event(track, at, kind, |event| {
            // A string takes any write.
            let _ = write!(event.name, "{name}");
            let annotation =
                |&(name, text): &(&str, &str)| DebugAnnotation { string_value: text.into(), name: name.into() };
            event.debug_annotations.extend(annotations.iter().map(annotation));
        })
    }

    /// Begins a slice, with annotations as names and texts.
    pub fn begin(
        &mut self,
        track: Track,
        at: Cycle,
        name: impl Display,
        annotations: &[(&str, &str)],
    ) -> io::Result<()> {
        self.named_event((track, at, EventType::SliceBegin), name, annotations)
    }

    /// Adds a mark, which has no duration.
    pub fn mark(
        &mut self,
        track: Track,
        at: Cycle,
        name: impl Display,
        annotations: &[(&str, &str)],
    ) -> io::Result<()> {
        self.named_event((track, at, EventType::Instant), name, annotations)
    }

    /// Ends the innermost slice of a track.
    pub fn end(&mut self, track: Track, at: Cycle) -> io::Result<()> {
        self.event(track, at, EventType::SliceEnd, |_| {})
    }

    /// Sets a counter.
    pub fn count(&mut self, track: Track, at: Cycle, value: u64) -> io::Result<()> {
        self.event(track, at, EventType::Counter, |event| event.counter_value = Some(value.cast_signed()))
    }
}
