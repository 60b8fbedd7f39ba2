//! `--files`: what a guest can do in the folder that it is allowed, and that it gets no further.

use crate::support::Sandbox;
use std::os::unix::fs::symlink;

/// A sandbox with a folder `data`, and `a.elf` from the body of a `main` that uses picolibc.
fn with_main(body: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let headers = ["errno", "fcntl", "semihost", "stdio", "string", "unistd"].map(|it| format!("#include <{it}.h>\n"));
    let check = "#define check(it) if (!(it)) return printf(\"%s: errno %d\\n\", #it, errno), 1\n";
    sandbox.write("a.c", format!("{}{check}int main(void) {{ {body} return 0; }}", headers.concat()));
    sandbox.gcc(
        "-g --specs=picolibc.specs --oslib=semihost --crt0=hosted a.c -o a.elf \
         -Wl,--defsym=__flash=0x10000,--defsym=__flash_size=0x70000,--defsym=__ram=0x80000,--defsym=__ram_size=0x80000",
    );
    sandbox.write("data/sub/in.txt", "0123456789");
    sandbox
}

#[test]
fn the_c_librarys_files_work_inside_the_folder() {
    let sandbox = with_main(
        r#"char text[20] = ""; FILE *in = fopen("./sub/../sub/in.txt", "r"), *out = fopen("out 作.txt", "w");
        check(in && out && !fseek(in, -4, SEEK_END) && fread(text, 1, 20, in) == 4 && feof(in));
        check(fwrite(text, 1, 4, out) == 4 && !fseek(out, 1, SEEK_SET) && fputc('-', out) == '-' && !fclose(out));
        check((out = fopen("out 作.txt", "a")) && fprintf(out, "%d", 42) == 2 && !fclose(out));
        check(!sys_semihost_rename("out 作.txt", "sub/out.txt"));
        check(!fclose(in) && !remove("sub/in.txt"));
        check(!fopen("sub/in.txt", "r") && errno == ENOENT);
        check(write(77, text, 4) == 0 && sys_semihost_errno() == EBADF);"#,
    );
    sandbox.ttsim("run a.elf --files data").assert_exits(0, "");
    assert_eq!(sandbox.read("data/sub/out.txt"), b"6-8942");
    assert!(!sandbox.path("data/sub/in.txt").exists());
}

#[test]
fn without_the_option_the_guest_fails_and_the_user_learns_of_it() {
    let sandbox = with_main(r#"check(!fopen("a.c", "r") && errno == EPERM && !fopen("b", "w") && remove("a.c"));"#);
    let outcome = sandbox.ttsim("run -q a.elf");
    outcome.assert_exits(0, "");
    assert!(outcome.stderr.starts_with("ttsim: note: ") && outcome.stderr.contains("--files"), "{}", outcome.stderr);
    assert!(sandbox.path("a.c").exists() && !sandbox.path("b").exists());
}

#[test]
fn no_path_or_link_leads_out_of_the_folder() {
    let sandbox = with_main(
        r#"static char absolute[999]; check(fgets(absolute, 999, fopen("where", "r")));
        const char *names[] = {absolute, "../own", "sub/../../own", "up/own", "up/new", "link", "dangling"};
        for (int n = 0; n < 7; n++) {
            check(!fopen(names[n], "r") && errno == EPERM && !fopen(names[n], "w") && errno == EPERM);
            if (n < 5) check(remove(names[n]) && sys_semihost_rename(names[n], "got") && sys_semihost_rename("where", names[n]));
        }
        check(!fopen("pipe", "r") && !fopen("pipe", "w") && !fopen("sub", "r") && !fopen("", "r"));"#,
    );
    sandbox.write("own", "private");
    sandbox.write("data/where", sandbox.path("own").to_str().unwrap().to_owned() + "\0\n");
    for (target, link) in [("..", "data/up"), ("../own", "data/link"), ("../new", "data/dangling")] {
        symlink(target, sandbox.path(link)).unwrap();
    }
    sandbox.tool("mkfifo", "data/pipe");
    let outcome = sandbox.ttsim("run a.elf --files data");
    outcome.assert_exits(0, "");
    assert!(outcome.stderr.contains("outside the allowed directory"), "{}", outcome.stderr);
    assert!(sandbox.read("own") == b"private" && !sandbox.path("new").exists());
}

#[test]
fn open_files_names_and_sizes_have_limits() {
    let sandbox = with_main(
        r#"static char name[1026]; memset(name, '/', 1025); name[0] = '.'; name[1024] = 'a';
        check(open(name, O_WRONLY) < 0 && errno == ENAMETOOLONG);
        int file = open("big", O_WRONLY | O_TRUNC), count = 1;
        check(lseek(file, 0x7ffffffe, SEEK_SET) > 0 && write(file, "ab", 2) == 0 && sys_semihost_errno() == EFBIG);
        while (open("sub/in.txt", O_RDONLY) >= 0) count++;
        check(count == 512 && errno == EMFILE && !close(file) && open("sub/in.txt", O_RDONLY) == file);"#,
    );
    sandbox.ttsim("run a.elf --files data").assert_exits(0, "");
}

#[test]
fn tiles_that_share_a_file_give_the_same_bytes_with_any_threads() {
    let sandbox = with_main(
        r#"int log = open("log", O_WRONLY | O_APPEND);
        for (int n = 0; n < 9; n++) check(write(log, (void *)0x1008, 2) == 2);"#,
    );
    let logs = [1, 4].map(|threads| {
        sandbox.write("data/log", "");
        sandbox.ttsim(&format!("run a.elf --files data --tiles 0-7,0-1 --threads {threads}")).assert_exits(0, "");
        sandbox.read("data/log")
    });
    // The launch block has the tile's column and row at that address.
    let round: Vec<u8> = (0..16).flat_map(|tile| [tile % 8, tile / 8]).collect();
    assert_eq!(logs, [round.repeat(9), round.repeat(9)]);
}

#[test]
fn a_missing_folder_and_checkpoints_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.build("a", crate::support::EXIT, "");
    sandbox.ttsim("run a.elf --files absent").assert_fails(2, &["absent", "No such file"]);
    sandbox.ttsim("run a.elf --files . --checkpoint c --checkpoint-at 1").assert_fails(2, &["--files", "--checkpoint"]);
    sandbox.ttsim("run a.elf --files . --resume c").assert_fails(2, &["--files", "--resume"]);
}
