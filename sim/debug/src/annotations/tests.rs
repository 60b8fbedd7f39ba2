use super::*;

/// A host that is followed, and times the regions named `wanted`.
struct Host {
    annotations: Annotations,
    next_op: u32,
}

impl Host {
    fn new() -> Self {
        Self::with_chips(1)
    }

    fn with_chips(chips: usize) -> Self {
        let mut annotations = Annotations::default();
        annotations.follow_launches(&["want*".into()], chips);
        Self { annotations, next_op: 1 }
    }

    fn tell(&mut self, event: HostEvent) {
        let annotation = Annotation { next_op: Some(self.next_op), ..event.into() };
        self.annotations.add(Annotation::from_bytes(&annotation.to_bytes()).unwrap());
    }

    fn op(&mut self, trace: Option<u32>) {
        self.tell(HostEvent::Op { name: format!("op {}", self.next_op), inputs: Vec::new(), trace });
        self.next_op += 1;
    }

    fn begin(&mut self, key: u64, name: &str) {
        self.tell(HostEvent::Begin { key, name: name.into() });
    }

    fn end(&mut self, key: u64) {
        self.tell(HostEvent::End { key, times: None });
    }

    fn region(&mut self, name: &str, inside: impl FnOnce(&mut Self)) {
        let key = self.annotations.regions().len() as u64;
        self.begin(key, name);
        inside(self);
        self.end(key);
    }

    fn launch(&mut self, id: u32) -> String {
        self.launch_on(0, id)
    }

    fn launch_on(&mut self, chip: u8, id: u32) -> String {
        Vec::from_iter(self.annotations.begin_launch(ChipId(chip), id).regions.into_iter().map(|region| region.name))
            .join("/")
    }
}

#[test]
fn launches_of_two_command_queues_keep_their_regions_in_any_order() {
    let mut host = Host::new();
    ["a", "b", "c"].into_iter().for_each(|name| host.region(name, |host| host.next_op += 3));
    assert_eq!([8, 2, 4, 1, 9, 3, 7].map(|id| host.launch(id)), ["c", "a", "b", "a", "c", "a", "c"]);
}

#[test]
fn regions_may_end_in_any_order() {
    let mut host = Host::new();
    host.begin(1, "first");
    host.begin(2, "second");
    host.op(None);
    host.end(1);
    host.op(None);
    host.end(2);
    host.end(2);
    assert_eq!([1, 2, 0].map(|id| host.launch(id)), ["first/second", "second", ""]);
}

#[test]
fn each_replay_that_is_enqueued_passes_through_the_regions_in_its_trace() {
    let mut host = Host::new();
    host.region("capture", |host| {
        host.tell(HostEvent::Capture { trace: 5 });
        host.op(Some(5));
        host.region("wanted", |host| host.op(Some(5)));
        host.tell(HostEvent::Captured { trace: 5 });
    });
    assert!(!host.annotations.expects_wanted());
    host.region("failed", |host| {
        host.tell(HostEvent::Replay { trace: 5 });
        host.tell(HostEvent::ReplayFailed { trace: 5 });
    });
    ["a", "b"].into_iter().for_each(|name| host.region(name, |host| host.tell(HostEvent::Replay { trace: 5 })));
    let steps = [1, 2, 1, 2].map(|id| (host.launch(id), host.annotations.expects_wanted()));
    let expected = [("a", true), ("a/wanted", false), ("b", true), ("b/wanted", false)];
    assert_eq!(steps, expected.map(|(path, is_next_wanted)| (path.into(), is_next_wanted)));
}

#[test]
fn an_op_that_never_runs_does_not_hide_the_wanted_one_behind_it() {
    let mut host = Host::new();
    (0..3).for_each(|_| host.op(None));
    host.region("wanted", |host| host.op(None));
    assert!(host.annotations.expects_wanted());
    host.launch(1);
    assert!(!host.annotations.expects_wanted());
    assert!(host.annotations.begin_launch(ChipId::FIRST, 4).is_wanted);
}

#[test]
fn a_calls_last_op_has_its_outputs_and_a_launch_may_come_before_its_log() {
    let mut host = Host::new();
    host.tell(HostEvent::Call(Call { key: 9, name: Some("sum".into()), ..Call::default() }));
    host.op(None);
    host.launch(2);
    assert_eq!(host.annotations.op(2).unwrap().name, "sum");
    host.op(None);
    host.tell(HostEvent::Return { key: 9, outputs: vec![Default::default()], places: Vec::new() });
    host.op(None);
    let op = |id| host.annotations.op(id).map(|op| (op.name, op.call.is_some(), op.outputs.len())).unwrap();
    assert_eq!([1, 2, 3].map(op), [("op 1".into(), true, 0), ("op 2".into(), true, 1), ("op 3".into(), false, 0)]);
}

#[test]
fn numbers_are_shifted_back_if_the_first_launch_shows_that_they_are_shifted() {
    for (ids, ops) in [([1 << 10, 2 << 10], [1, 2]), ([1, 2 << 10], [1, 2 << 10])] {
        let mut host = Host::new();
        (0..2).for_each(|_| host.op(None));
        assert_eq!(ids.map(|id| host.annotations.begin_launch(ChipId::FIRST, id).op), ops);
    }
}

#[test]
fn regions_that_are_nested_too_deep_are_left_out_with_a_note() {
    let mut host = Host::new();
    (0..100).for_each(|key| host.begin(key, "deep"));
    assert_eq!(host.annotations.begin_launch(ChipId::FIRST, 0).regions.len(), MOST_DEPTH);
    assert!(host.annotations.take_notes()[0].contains("a nesting depth of 64"));
}

#[test]
fn a_huge_annotation_is_refused() {
    let bytes = Annotation::from(HostEvent::Begin { key: 1, name: "x".repeat(1 << 20) }).to_bytes();
    assert!(Annotation::from_bytes(&bytes).unwrap_err().to_string().contains("longer than the limit of 256 KiB"));
}

#[test]
fn each_chip_finds_its_ops_however_far_it_is_behind() {
    let mut host = Host::with_chips(3);
    host.tell(HostEvent::Capture { trace: 5 });
    host.op(Some(5));
    host.tell(HostEvent::Captured { trace: 5 });
    ["first", "second"]
        .into_iter()
        .for_each(|name| host.region(name, |host| host.tell(HostEvent::Replay { trace: 5 })));
    host.region("two chips", |host| host.op(None));
    host.region("last", |host| host.op(None));
    for chip in [1, 0] {
        assert_eq!([1, 1, 2, 3].map(|id| host.launch_on(chip, id)), ["first", "second", "two chips", "last"]);
    }
    assert_eq!([1, 1, 3].map(|id| host.launch_on(2, id)), ["first", "second", "last"]);
}

#[test]
fn a_wanted_op_is_expected_until_every_chip_has_begun_it_and_its_number_may_hold_the_chips() {
    let mut host = Host::with_chips(2);
    host.region("wanted", |host| host.op(None));
    host.op(None);
    for (chip, is_expected) in [(1, true), (0, false)] {
        assert_eq!(host.launch_on(chip, 1 << 10 | u32::from(chip)), "wanted");
        assert_eq!(host.annotations.expects_wanted(), is_expected);
    }
}
