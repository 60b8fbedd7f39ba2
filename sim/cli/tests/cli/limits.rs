//! Each limit in `docs/limits.md`, under a cap on memory and on processor time.

use crate::support::{EXIT, Sandbox, recording};
use ttsim_job::{Choice, Descriptor};

const CAPS: &str = "ulimit -v 200000; ulimit -t 20";

/// Lengthens a file with a hole, which takes no room.
fn stretch(sandbox: &Sandbox, name: &str, bytes: u64) {
    let file = std::fs::File::options().append(true).create(true).open(sandbox.path(name));
    file.unwrap().set_len(bytes).unwrap();
}

fn with_exit_program() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.build("a", EXIT, "");
    sandbox
}

fn tensors(count: usize, keys: &str) -> String {
    (0..count).map(|index| format!("[[tensor]]\nname = 't{index}'\nformat = 'fp32'\n{keys}\n")).collect()
}

#[test]
fn endless_and_huge_files_are_refused() {
    let sandbox = with_exit_program();
    std::os::unix::fs::symlink("/dev/zero", sandbox.path("zero.toml")).unwrap();
    stretch(&sandbox, "huge", 41 << 30);
    sandbox.tool("mkfifo", "pipe");
    let cases = [
        ("run /dev/zero", "not an ELF"),
        ("disasm /dev/zero", "not an ELF"),
        ("run huge", "limit of 256 MiB"),
        ("run zero.toml", "limit of 4 MiB"),
        ("run a.elf --settings /dev/zero", "limit of 1 MiB"),
        ("sweep a.elf --grid /dev/zero", "limit of 1 MiB"),
        ("replay /dev/zero", "not a regular file"),
        ("replay pipe", "not a regular file"),
        ("replay huge", "not a ttsim recording"),
        ("diff pipe pipe", "not a regular file"),
        ("diff huge huge", "--stats"),
    ];
    for (arguments, cause) in cases {
        sandbox.after(CAPS, arguments).assert_fails(2, &[cause]);
    }
    // The chip exists by then, and its memories take address space.
    for (file, cause) in [("pipe", "not a regular file"), ("huge", "limit of 40 GiB")] {
        sandbox.after("ulimit -t 20", &format!("run a.elf --resume {file}")).assert_fails(2, &[cause]);
    }
    let endless_elf = "ulimit -v 700000; cat a.elf /dev/zero 2>/dev/null >pipe &";
    sandbox.after(endless_elf, "run pipe").assert_fails(2, &["limit of 256 MiB"]);
    sandbox.after("cat a.elf >pipe &", "run pipe").assert_exits(0, "");
}

#[test]
fn a_manifest_that_asks_too_much_is_refused_before_it_is_filled() {
    let sandbox = with_exit_program();
    stretch(&sandbox, "large.npy", 2 << 30);
    stretch(&sandbox, "huge.npy", 3 << 30);
    let semaphores = (0..33).map(|index| format!("[[semaphore]]\nname = 's{index}'\n")).collect();
    let cases = [
        (tensors(1, "input = '/dev/zero'"), "not a .npy"),
        (tensors(1, "input = 'huge.npy'"), "limit of 2049 MiB"),
        (tensors(5, "shape = [16384, 16384]\nfill = 1"), "tensors may take at most 4 GiB"),
        (tensors(3, "shape = [1]\nexpect = { file = 'large.npy' }"), "`expect` files may take at most 4 GiB"),
        (tensors(1, "shape = [200_000_000, 1]\nrandom = { block = [1, 1] }"), "limit of 268435456 elements"),
        (tensors(1, &format!("shape = {:?}", [1; 65])), "65 dimensions"),
        (tensors(1, "shape = [262_145]\nlayout = 'row_major'"), "a row has"),
        (tensors(33, "shape = [1]"), "at most 32 tensors"),
        (semaphores, "at most 32 semaphores"),
        (format!("deep = {}", "[".repeat(100_000)), "line 2"),
    ];
    for (tables, cause) in cases {
        sandbox.write("job.toml", format!("version = 2\n{tables}\n[[kernel]]\nelf = 'a.elf'"));
        sandbox.after(CAPS, "run job.toml").assert_fails(2, &[cause]);
    }
}

#[test]
fn a_jobs_programs_have_limits_alone_and_together() {
    let sandbox = with_exit_program();
    let each = |line: &dyn Fn(usize) -> String| (0..65).map(line).collect::<String>();
    let (segments, sections) =
        (each(&|n| format!("p{n} PT_LOAD;")), each(&|n| format!(".s{n} : {{ LONG(1) }} :p{n} ")));
    sandbox.write("many.ld", format!("PHDRS {{ {segments} }} SECTIONS {{ . = 0x10000; {sections} }}"));
    sandbox.build("many", EXIT, "-T many.ld");
    sandbox.after(CAPS, "run many.elf").assert_fails(2, &["65 segments"]);

    stretch(&sandbox, "a.elf", 205 << 20);
    let kernel = |column| {
        std::fs::hard_link(sandbox.path("a.elf"), sandbox.path(&format!("{column}.elf"))).unwrap();
        format!("[[kernel]]\nelf = '{column}.elf'\ntiles = '{column},0'\n")
    };
    sandbox.write("job.toml", "version = 2\n".to_owned() + &(0..14).map(kernel).collect::<String>());
    sandbox.after("ulimit -v 1300000", "run job.toml").assert_fails(2, &["line 14", "ELFs may take at most 1 GiB"]);
}

#[test]
fn debugging_information_that_unpacks_to_more_than_its_share_is_left_out() {
    let sandbox = Sandbox::new();
    let source =
        r#"__asm__(".section .debug_abbrev,\"\",@progbits; .zero 2 << 20; .text"); void _start(void) { check(0); }"#;
    sandbox.build("a", source, "-gz");
    sandbox.ttsim("run a.elf").assert_fails(125, &["a.c:1"]);
    let kernel = |tile: usize| {
        std::fs::hard_link(sandbox.path("a.elf"), sandbox.path(&format!("{tile}.elf"))).unwrap();
        format!("[[kernel]]\nelf = '{tile}.elf'\ntiles = '{},{}'\n", tile % 14, tile / 14)
    };
    let kernels: Vec<_> = (0..140).map(kernel).collect();
    sandbox.write("job.toml", "version = 2\n".to_owned() + &kernels.concat());
    sandbox.ttsim("run job.toml").assert_fails(125, &["no source line"]);
}

#[test]
fn a_recording_cannot_claim_more_than_its_limits() {
    let sandbox = Sandbox::new();
    let wait = [&[2, 1, 2][..], &[0; 8], &u32::MAX.to_le_bytes(), &[0; 4]].concat();
    let pass = [&[3][..], &[0xFF; 16]].concat();
    let cases: [(&[u8], _, _); 3] = [
        (&[0; 9], 41 << 20, "limit of 40 MiB"),
        (&wait, wait.len(), "limit of 256 KiB"),
        (&pass, pass.len(), "cycles"),
    ];
    for (events, plain_bytes, cause) in cases {
        sandbox.write("big.ttrec", recording(events, plain_bytes));
        sandbox.after("ulimit -t 20", "replay big.ttrec").assert_fails(2, &["limit", cause]);
    }
}

#[test]
fn a_descriptor_is_read_as_it_was_written_and_within_limits() {
    let sandbox = Sandbox::new();
    let read = |text: &str| {
        sandbox.write("card.yaml", text);
        Descriptor::Cluster.read(&sandbox.path("card.yaml")).map(|it| it.first().choice()).map_err(|it| it.to_string())
    };
    for (board, harvest) in [("p100", "dram=0"), ("p150", "columns=7,10"), ("n150", "rows=3,11")] {
        let spec = Choice { arch: None, board: Some(board.into()), harvest: Some(harvest.into()) }.spec().unwrap();
        let text = Descriptor::Cluster.text(&spec.clone().into()).unwrap();
        assert_eq!(read(&format!("\u{feff}{}", text.replace('\n', "\r\n"))), Ok(spec.choice()));
    }
    let cases = [(" ".repeat(1 << 21), "1 MiB"), ("- ".repeat(100_000), "32 levels"), ("[&a 1, *a]".into(), "aliases")];
    for (text, cause) in cases {
        assert!(read(&text).unwrap_err().contains(cause), "{cause}");
    }
}

#[test]
fn threads_and_a_guests_output_have_limits() {
    let sandbox = with_exit_program();
    sandbox.after(CAPS, "run a.elf --threads 1025").assert_fails(2, &["from 1 to 1024"]);
    sandbox.after(CAPS, "sweep a.elf --vary noc.hop_cycles=5 --jobs 1025").assert_fails(2, &["from 1 to 1024"]);
    sandbox.build("loud", "void _start(void) { guest_call(64, 1, 0x40000, 0x40001); }", "");
    sandbox.ttsim("run loud.elf --tiles all").assert_fails(125, &["262145 bytes", "256 KiB"]);
}
