//! Semihosting's calls on files: the console, the list of features, and those of [`GuestFiles`].

use super::{Answer, FAILED};
use crate::bus::Bus;
use crate::core::Core;
use crate::guest_files::{Errno, GuestFiles};
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_base::Breach;
use ttsim_traces::Cycle;

/// A C library may use 0, 1 and 2 for the console without opening them.
const CONSOLE: u32 = 1;
const FEATURE_FILE: u32 = 3;
const FIRST_HOST_FILE: u32 = 4;
/// The magic number, then the bit for an exit with a status.
const FEATURES: &[u8] = b"SHFB\x01";

/// What a core's calls leave behind.
#[derive(Default, BorshSerialize, BorshDeserialize)]
pub(in crate::core) struct FileCalls {
    /// Bytes of the feature file that the guest has read.
    features_read: u32,
    /// Of the last call that failed.
    pub(super) errno: u32,
}

impl Core {
    /// `SYS_OPEN`
    pub(super) fn open(&mut self, bus: &mut Bus, [name, mode, length]: [u32; 3]) -> Result<Answer, Breach> {
        let handle = match &self.bytes(bus, name, length)?.to_vec()[..] {
            b":tt" => CONSOLE,
            b":semihosting-features" => {
                self.file_calls.features_read = 0;
                FEATURE_FILE
            }
            name => self.on_host(bus, |files| files.open(name, mode)).map_or(FAILED, |it| it + FIRST_HOST_FILE),
        };
        Ok(Answer { result: handle, bytes: length })
    }

    /// `SYS_CLOSE`
    pub(super) fn close(&mut self, bus: &mut Bus, [handle]: [u32; 1]) -> u32 {
        status(handle < FIRST_HOST_FILE || self.on_file(bus, handle, |files, file| files.close(file)).is_some())
    }

    /// `SYS_WRITE`, whose result is the number of bytes that are left.
    pub(super) fn write(&mut self, bus: &mut Bus, arguments: [u32; 3], at: Cycle) -> Result<Answer, Breach> {
        let [handle, address, length] = arguments;
        if handle < FIRST_HOST_FILE {
            return Ok(Answer { result: 0, ..self.print(bus, address, length, at)? });
        }
        let data = self.bytes(bus, address, length)?.to_vec();
        let result = self.on_file(bus, handle, |files, file| files.write(file, &data)).map_or(length, |()| 0);
        Ok(Answer { result, bytes: length })
    }

    /// `SYS_READ`, whose result is the number of bytes that are left. The console is at its end.
    pub(super) fn read(&mut self, bus: &mut Bus, [handle, address, length]: [u32; 3]) -> Result<Answer, Breach> {
        // This also bounds what is asked of the host.
        self.bytes(bus, address, length)?;
        let data = match handle {
            ..FEATURE_FILE => Vec::new(),
            FEATURE_FILE => {
                let rest = FEATURES.iter().skip(self.file_calls.features_read as usize);
                let data: Vec<_> = rest.take(length as usize).copied().collect();
                self.file_calls.features_read += data.len() as u32;
                data
            }
            _ => self.on_file(bus, handle, |files, file| files.read(file, length)).unwrap_or_default(),
        };
        self.fill(bus, address, &data)?;
        Ok(Answer { result: length - data.len() as u32, bytes: data.len() as u32 })
    }

    /// `SYS_ISTTY`
    pub(super) fn is_console([handle]: [u32; 1]) -> u32 {
        (handle < FEATURE_FILE).into()
    }

    /// `SYS_SEEK`
    pub(super) fn seek(&mut self, bus: &mut Bus, [handle, position]: [u32; 2]) -> u32 {
        if handle == FEATURE_FILE {
            self.file_calls.features_read = position;
        }
        status(handle < FIRST_HOST_FILE || self.on_file(bus, handle, |it, file| it.seek(file, position)).is_some())
    }

    /// `SYS_FLEN`
    pub(super) fn file_length(&mut self, bus: &mut Bus, [handle]: [u32; 1]) -> u32 {
        match handle {
            ..FEATURE_FILE => FAILED,
            FEATURE_FILE => FEATURES.len() as u32,
            _ => self.on_file(bus, handle, |files, file| files.length(file)).unwrap_or(FAILED),
        }
    }

    /// `SYS_REMOVE`
    pub(super) fn remove(&mut self, bus: &mut Bus, [name, length]: [u32; 2]) -> Result<Answer, Breach> {
        let name = self.bytes(bus, name, length)?.to_vec();
        Ok(Answer { result: status(self.on_host(bus, |files| files.remove(&name)).is_some()), bytes: length })
    }

    /// `SYS_RENAME`
    pub(super) fn rename(&mut self, bus: &mut Bus, arguments: [u32; 4]) -> Result<Answer, Breach> {
        let [from, from_length, to, to_length] = arguments;
        let (from, to) = (self.bytes(bus, from, from_length)?.to_vec(), self.bytes(bus, to, to_length)?.to_vec());
        let result = status(self.on_host(bus, |files| files.rename(&from, &to)).is_some());
        Ok(Answer { result, bytes: from_length + to_length })
    }

    /// Acts on the host's files by name, and tells the user of a refusal.
    fn on_host<T>(&mut self, bus: &mut Bus, act: impl FnOnce(&dyn GuestFiles) -> Result<T, Errno>) -> Option<T> {
        let files = bus.options.files.as_deref();
        let outcome = files.map_or(Err(Errno::FORBIDDEN), act);
        if matches!(outcome, Err(Errno::FORBIDDEN)) {
            let what = match files {
                Some(_) => "the guest may not use a file outside the allowed directory, or through a symbolic link",
                None => "the guest may not use host files, because no directory has been allowed",
            };
            bus.io.events.refused(self.site(), "--files", what);
        }
        outcome.map_err(|errno| self.file_calls.errno = errno.0).ok()
    }

    /// Acts on an open file of the host's.
    fn on_file<T>(
        &mut self,
        bus: &Bus,
        handle: u32,
        act: impl FnOnce(&dyn GuestFiles, u32) -> Result<T, Errno>,
    ) -> Option<T> {
        let files = bus.options.files.as_deref().ok_or(Errno::BAD_HANDLE);
        files.and_then(|files| act(files, handle - FIRST_HOST_FILE)).map_err(|it| self.file_calls.errno = it.0).ok()
    }
}

fn status(succeeded: bool) -> u32 {
    if succeeded { 0 } else { FAILED }
}
