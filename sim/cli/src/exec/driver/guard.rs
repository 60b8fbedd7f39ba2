//! Keeps a real card safe from those of the command's processes that escape the preloaded library: static programs,
//! those that make system calls themselves, and those started with an empty environment.

use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};
use std::path::Path;
use ttsim_job::Error;

const REAL_DRIVER: [&str; 2] = ["/dev/tenstorrent", "/sys/module/tenstorrent"];
/// The number of `ioctl` on x86-64.
const IOCTL: i64 = 16;
/// Each of tt-kmd's requests is this, plus a byte.
const FIRST_REQUEST: u64 = 0xFA00;

fn refuse_ioctls() -> Result<(), seccompiler::Error> {
    let is_drivers =
        SeccompCondition::new(1, SeccompCmpArgLen::Dword, SeccompCmpOp::MaskedEq(0xFFFF_FF00), FIRST_REQUEST)?;
    let refusal = SeccompAction::Errno(rustix::io::Errno::PERM.raw_os_error() as u32);
    let rules = [(IOCTL, vec![SeccompRule::new(vec![is_drivers])?])].into();
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, refusal, seccompiler::TargetArch::x86_64)?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
}

/// Has Linux refuse tt-kmd's ioctls to all processes that this thread starts. The filter also keeps them from gaining
/// privileges, as by `sudo`, so it is set only on a machine that has the driver.
pub fn protect_real_cards() -> Result<(), Error> {
    if !REAL_DRIVER.iter().any(|path| Path::new(path).exists()) {
        return Ok(());
    }
    refuse_ioctls()
        .map_err(|error| Error::new(error).within("--driver cannot block access to this machine's real card"))
}
