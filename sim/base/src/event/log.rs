//! A tile's events on their way to the subscribers.

use super::{Event, EventMask};
use crate::{Breakpoint, CoreKind, Hang, Note, NoteKind, Site};
use std::collections::BTreeSet;
use std::ops::Range;
use ttsim_traces::Cycle;

/// Asks for a [`Snapshot`](super::Snapshot) whenever a core that does not spin tries a load from some bytes of L1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tracepoint {
    /// Those bytes.
    pub loads: Range<u32>,
    /// The address of a further word of L1 to collect.
    pub collects: u32,
}

/// What a subscriber wants to learn of one tile.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Interest {
    /// The classes of events.
    pub mask: EventMask,
    /// Further classes, which are wanted only in timed mode.
    pub while_timed: EventMask,
    /// For [`EventMask::RETIRED`], a bit for each core by its index.
    pub retiring: u8,
    /// For [`EventMask::TRACEPOINTS`].
    pub tracepoints: Vec<Tracepoint>,
    /// For [`EventMask::BREAKPOINTS`], each with the core that is to pause there.
    pub breakpoints: Vec<(CoreKind, Breakpoint)>,
}

impl From<EventMask> for Interest {
    fn from(mask: EventMask) -> Self {
        Self { mask, ..Self::default() }
    }
}

impl Interest {
    /// The classes that are wanted at the present speed.
    #[inline]
    pub fn classes(&self, is_timed: bool) -> EventMask {
        if is_timed { self.mask | self.while_timed } else { self.mask }
    }

    /// Adds what another subscriber wants at the present speed.
    pub fn add(&mut self, other: &Self, is_timed: bool) {
        self.mask |= other.classes(is_timed);
        self.retiring |= other.retiring;
        self.tracepoints.extend_from_slice(&other.tracepoints);
        self.breakpoints.extend_from_slice(&other.breakpoints);
    }
}

/// The events of one tile that have not been delivered yet. The default one keeps only those that are always logged.
#[derive(Debug, Default)]
#[repr(C)]
pub struct EventLog {
    /// The cycle that new events are stamped with.
    pub now: Cycle,
    /// What all subscribers want together.
    pub interest: Interest,
    /// The classes that `events` has.
    classes: EventMask,
    /// In the order of their effects. A core's private instructions run ahead, so the cycles are not sorted.
    events: Vec<(Cycle, Event)>,
    /// The notes on the present code, so that a loop which repeats one costs a look-up and no allocation.
    noted: BTreeSet<Note>,
    /// For each core, the count in its last [`Event::Breakpoint`]. With that, it passes the breakpoint on its next turn.
    pub paused_after: [Option<u64>; 5],
}

impl EventLog {
    /// Whether any of these classes is asked for.
    #[inline(always)]
    pub fn wants(&self, classes: EventMask) -> bool {
        self.interest.mask.intersects(classes)
    }

    /// Whether each instruction that this core retires is asked for.
    #[inline(always)]
    pub fn wants_retired(&self, core: CoreKind) -> bool {
        self.interest.retiring >> core.index() & 1 != 0
    }

    /// Logs an event of `class`, if that is asked for.
    #[inline(always)]
    pub fn emit(&mut self, class: EventMask, event: impl FnOnce() -> Event) {
        if self.wants(class) {
            self.push(event());
        }
    }

    /// Logs an event that is known to be asked for. This is kept out of line, since most runs seldom get here.
    #[inline(never)]
    pub fn push(&mut self, event: Event) {
        self.push_at(self.now, event);
    }

    /// The same for an event with a cycle of its own.
    #[inline(always)]
    pub fn push_at(&mut self, at: Cycle, event: Event) {
        self.classes |= event.class();
        self.events.push((at, event));
    }

    /// The events since the last [`Self::clear`], oldest first.
    #[inline]
    pub fn events(&self) -> &[(Cycle, Event)] {
        &self.events
    }

    /// Whether any of them is of these classes, which spares a search.
    #[inline]
    pub fn has(&self, classes: EventMask) -> bool {
        self.classes.intersects(classes)
    }

    /// Forgets the events, which have been delivered.
    pub fn clear(&mut self) {
        self.events.clear();
        self.classes = EventMask::empty();
    }

    /// Lets every note come again, since a core may now run other code at the same addresses.
    pub fn forget_notes(&mut self) {
        self.noted.clear();
    }

    /// Takes the notes and forgets all other events, for a unit that runs outside a machine.
    pub fn take_notes(&mut self) -> Vec<Note> {
        self.noted.clear();
        self.classes = EventMask::empty();
        let note = |(_, event)| if let Event::Note(note) = event { Some(*note) } else { None };
        self.events.drain(..).filter_map(note).collect()
    }

    /// Logs a note, unless the present code has had it.
    #[cold]
    pub fn add_note(&mut self, note: Note) {
        if self.noted.insert(note.clone()) {
            self.push(Event::Note(Box::new(note)));
        }
    }

    /// Notes that the instruction at `site` did `what`.
    #[cold]
    pub fn note(&mut self, site: Site, kind: NoteKind, what: &'static str) {
        self.add_note(Note { site, kind, what: what.into(), other: None });
    }

    /// Notes that the instruction at `site` did `what`, which `page` calls undefined.
    #[cold]
    pub fn undefined(&mut self, site: Site, page: &'static str, what: &'static str) {
        self.note(site, NoteKind::Undefined { page: page.into() }, what);
    }

    /// Notes that the instruction at `site` met a limit of the model, which `what` states.
    #[cold]
    pub fn unmodelled(&mut self, site: Site, what: &'static str) {
        self.note(site, NoteKind::NotModelled, what);
    }

    /// Notes that the instruction at `site` asked for more than `option` allows.
    #[cold]
    pub fn refused(&mut self, site: Site, option: &'static str, what: &'static str) {
        self.note(site, NoteKind::Refused { option: option.into() }, what);
    }

    /// Notes that the SFPU instruction at `site` read an old value, as `what` says.
    #[cold]
    pub fn stale_sfpu_read(&mut self, site: Site, what: &'static str) {
        self.note(site, NoteKind::StaleSfpuRead, what);
    }

    /// Notes that the instruction at `site` did `what`, which hangs cards.
    #[cold]
    pub fn hang(&mut self, site: Site, hang: Hang, what: &'static str) {
        self.note(site, NoteKind::Hang(hang), what);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn site(pc: u32) -> Site {
        Site { core: CoreKind::Brisc, pc }
    }

    #[test]
    fn a_note_is_kept_once_for_each_text_and_site_until_it_is_taken() {
        let mut log = EventLog::default();
        for _launch in 0..2 {
            for _round in 0..3 {
                log.unmodelled(site(8), "a");
                log.unmodelled(site(4), "a");
                log.unmodelled(site(4), "b");
            }
            let taken: Vec<_> = log.take_notes().into_iter().map(|note| (note.site.pc, note.what)).collect();
            assert_eq!(taken, [(8, "a".into()), (4, "a".into()), (4, "b".into())]);
            assert!(log.events().is_empty());
        }
    }

    #[test]
    fn an_event_outside_the_mask_is_not_even_made() {
        let mut log = EventLog { interest: EventMask::CALLS.into(), now: Cycle(7), ..EventLog::default() };
        log.emit(EventMask::COPROCESSOR, || unreachable!());
        log.emit(EventMask::CALLS, || Event::Call(site(4), 8));
        assert_eq!(log.events(), [(Cycle(7), Event::Call(site(4), 8))]);
    }

    #[test]
    fn an_event_takes_half_a_line_of_the_hosts_cache() {
        assert_eq!(size_of::<(Cycle, Event)>(), 32);
    }
}
