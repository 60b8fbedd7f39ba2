//! The stream of events, and its subscribers.

use crate::rig::{FIRST, Rig, assemble, chip, launch, loaded, run, xy};
use ttsim_base::{CoreKind, Event, EventMask, Verb};
use ttsim_chip::{NoHost, Options};
use ttsim_machine::{Batch, EventQueue, Stop, Subscriber};
use ttsim_traces::{Cycle, TranslatedCoord};

const SECOND: TranslatedCoord = TranslatedCoord { x: 2, y: 2 };

/// Calls a function that reads 64 bytes from the next tile, and waits for them.
fn reader() -> Rig {
    let (here, there) = (xy(FIRST.x, FIRST.y), xy(SECOND.x, SECOND.y));
    loaded(&format!("jal 1f; exit; 1: request READ, {there}, 0x80000, {here}, 0x90000, 64; await READS, 1; ret"))
}

#[test]
fn a_noc_read_is_a_command_a_packet_and_an_answer_in_that_order() {
    let mut rig = reader();
    let queue = rig.subscribe(EventQueue::default(), |_| EventMask::NOC_COMMANDS | EventMask::NOC_PACKETS);
    assert_eq!(run(&mut rig), Stop::Exited(0));
    let events = rig.unsubscribe(queue).0;
    let [(tile, taken, Event::Command(read)), (_, left, sent), (_, arrived, answered)] = &events[..] else {
        panic!("{events:?}")
    };
    assert_eq!((*tile, read.site.core, read.verb), (rig.id(FIRST), CoreKind::Brisc, Verb::Read));
    assert_eq!((&read.ends, &read.far, &read.near), (&vec![rig.id(SECOND)], &(0x80000..0x80040), &(0x90000..0x90040)));
    assert_eq!((sent, answered), (&Event::Sent(read.ticket), &Event::Answered(read.ticket)));
    assert!(taken <= left && left < arrived);
}

#[test]
fn each_subscriber_gets_what_it_would_get_alone_and_the_run_is_the_same() {
    let classes = Vec::from_iter(EventMask::all().iter());
    let events = |classes: &[EventMask]| {
        let mut rig = reader();
        let queues = Vec::from_iter(classes.iter().map(|&class| rig.subscribe(EventQueue::default(), |_| class)));
        assert_eq!(run(&mut rig), Stop::Exited(0));
        (Vec::from_iter(queues.into_iter().map(|queue| rig.unsubscribe(queue).0)), rig.stats())
    };
    let (together, stats) = events(&classes);
    assert_eq!(events(&[]).1, stats);
    for (&class, with_others) in classes.iter().zip(&together) {
        assert!(with_others.iter().all(|(_, _, event)| event.class() == class));
        assert_eq!(events(&[class]), (vec![with_others.clone()], stats.clone()), "{class:?}");
    }
    assert!(together.iter().filter(|events| !events.is_empty()).count() >= 8);
}

#[test]
fn nothing_is_logged_for_a_subscriber_that_has_left_or_for_another_tile() {
    let mut rig = reader();
    let (gone, elsewhere) = (rig.trace(FIRST), rig.trace(SECOND));
    rig.unsubscribe(gone);
    let logged = |rig: &Rig| rig.chips()[0].tiles.iter().filter(|tile| tile.events().wants(EventMask::RETIRED)).count();
    assert_eq!(logged(&rig), 1);
    assert_eq!(run(&mut rig), Stop::Exited(0));
    assert_eq!(rig.unsubscribe(elsewhere).0, []);
    assert_eq!(logged(&rig), 0);
}

#[test]
fn a_core_that_a_host_releases_is_announced_when_time_passes() {
    const SOFT_RESET: u64 = 0xFFB1_21B0;
    let mut rig = chip(Options::default());
    let queue = rig.subscribe(EventQueue::default(), |_| EventMask::PROGRAM);
    rig.write(FIRST, 0, &assemble("1: j 1b")).unwrap();
    rig.write(FIRST, SOFT_RESET, &0x47000_u32.to_le_bytes()).unwrap();
    rig.read(FIRST, 0, &mut [0; 4]).unwrap();
    assert_eq!(rig.subscriber(&queue).0, []);
    rig.run(Cycle(1));
    let events = rig.unsubscribe(queue).0;
    assert!(matches!(events[..], [(_, _, Event::Started(site))] if site.core == CoreKind::Brisc), "{events:?}");
}

#[test]
fn a_lone_busy_tile_hands_its_events_over_in_small_batches() {
    struct Sizes(Vec<usize>);
    impl Subscriber for Sizes {
        fn receive(&mut self, batch: &mut Batch) {
            self.0.push(batch.events().count());
        }
    }
    let mut rig = loaded("li a0, 50000; 1: addi a0, a0, -1; bnez a0, 1b; exit");
    let sizes = rig.subscribe(Sizes(Vec::new()), |_| EventMask::INSTRUCTIONS);
    assert_eq!(run(&mut rig), Stop::Exited(0));
    let sizes = rig.unsubscribe(sizes).0;
    assert!(sizes.iter().sum::<usize>() > 100_000 && sizes.iter().all(|&size| size < 2000), "{sizes:?}");
}

#[test]
fn a_polling_host_waits_as_long_with_a_subscriber_as_without() {
    let program = assemble("lw a0, 0x100(zero); 1: addi a0, a0, -1; bnez a0, 1b; 2: j 2b");
    for rounds in (1000..4000_u32).step_by(100) {
        let [alone, observed] = [EventMask::empty(), EventMask::all()].map(|mask| {
            let mut rig = chip(Options::default());
            rig.subscribe(EventQueue::default(), |_| mask);
            rig.write(FIRST, 0x100, &rounds.to_le_bytes()).unwrap();
            launch(&mut rig, FIRST, CoreKind::Brisc, &program);
            [(); 4].map(|()| rig.wait(1, &mut NoHost).map(|()| rig.horizon()).unwrap())
        });
        assert_eq!(alone, observed, "{rounds} rounds");
    }
}

#[test]
fn a_note_in_a_loop_comes_once_until_the_code_may_have_changed() {
    const INVALIDATE: &str = "put 0xFFEF0000 + 4 * 185, 1";
    for (between, count) in [("nop", 1), (INVALIDATE, 2)] {
        let rounds = "li a0, 3000; 2: lw a1, 1(zero); addi a0, a0, -1; bnez a0, 2b";
        let mut rig = loaded(&format!("li a2, 2; 1: {rounds}; addi a2, a2, -1; beqz a2, 3f; {between}; j 1b; 3: exit"));
        let queue = rig.subscribe(EventQueue::default(), |_| EventMask::NOTES);
        while rig.machine.run(rig.machine.now() + 500) == Stop::Reached {}
        assert_eq!(rig.unsubscribe(queue).0.len(), count, "{between}");
    }
}
