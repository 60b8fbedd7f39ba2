//! Which of a host program's paths lead into the root. They are all those of a real card and its driver, which are
//! thereby hidden.

/// Files and folders that are replaced, with all below them.
const REPLACED: [&str; 9] = [
    "/dev/tenstorrent",
    "/proc/driver/tenstorrent",
    "/sys/bus/pci/devices",
    "/sys/bus/pci/drivers/tenstorrent",
    "/sys/bus/pci/slots",
    "/sys/class/tenstorrent",
    "/sys/kernel/debug/tenstorrent",
    "/sys/module/tenstorrent",
    // Before a reset, tt-umd warns the processes that listen here. Those of a real card must not hear of ours.
    "/tmp/tt_umd_listeners",
];
/// Beginnings of paths that only the simulated devices have.
const OWN: [&str; 2] = ["/sys/devices/pci1e52:", "/sys/dev/char/60:"];
/// Each of the above has one of these words.
const HINTS: [&str; 4] = ["tenstorrent", "pci", "tt_umd", "60:"];

/// Whether a path, which may be relative, is worth giving to [`redirect`]. This allocates nothing.
pub fn may_redirect(path: &[u8]) -> bool {
    HINTS.iter().any(|hint| path.windows(hint.len()).any(|window| window == hint.as_bytes()))
}

fn is_replaced(path: &[u8]) -> bool {
    let is_below = |top: &&str| path.strip_prefix(top.as_bytes()).is_some_and(|rest| matches!(rest, [] | [b'/', ..]));
    REPLACED.iter().any(is_below) || OWN.iter().any(|start| path.starts_with(start.as_bytes()))
}

/// Where an absolute path is within the root, if it leads there.
pub fn redirect(path: &[u8]) -> Option<Vec<u8>> {
    let (mut plain, mut parts) = (Vec::new(), path.split(|&byte| byte == b'/'));
    while !is_replaced(&plain) {
        match parts.next()? {
            b"" | b"." => {}
            b".." => plain.truncate(plain.iter().rposition(|&byte| byte == b'/').unwrap_or(0)),
            name => plain.extend([b"/", name].concat()),
        }
    }
    // The rest may pass through the root's own symbolic links, so the kernel has to follow it.
    parts.for_each(|part| plain.extend([b"/", part].concat()));
    Some(plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_cards_path_is_redirected_and_no_other_path() {
        let cases = [
            ("/dev/tenstorrent/0", Some("/dev/tenstorrent/0")),
            ("//dev/./shm/../tenstorrent/", Some("/dev/tenstorrent/")),
            ("/sys/class/tenstorrent/tenstorrent!0/device/..", Some("/sys/class/tenstorrent/tenstorrent!0/device/..")),
            ("/sys/devices/pci1e52:01/1e52:01:00.0", Some("/sys/devices/pci1e52:01/1e52:01:00.0")),
            ("/sys/devices/pci0000:00", None),
            ("/dev/tenstorrents", None),
            ("/opt/tenstorrent/sfpi", None),
        ];
        for (path, expected) in cases {
            assert_eq!(redirect(path.as_bytes()).as_deref(), expected.map(str::as_bytes), "{path}");
        }
        assert!(REPLACED.iter().chain(&OWN).all(|path| may_redirect(path.as_bytes())));
        let own = [format!("pci{:04x}:", crate::PciAddress::DOMAIN), format!("/{}:", crate::node::MAJOR)];
        assert!(OWN.iter().zip(own).all(|(path, end)| path.ends_with(&end)));
    }
}
