//! Byte accesses to places that hold only 32-bit registers.

use ttsim_base::Breach;

/// Fills `into` from the aligned words that `load` gives, reading each once.
pub(crate) fn read(
    address: u64,
    into: &mut [u8],
    mut load: impl FnMut(u64) -> Result<u32, Breach>,
) -> Result<(), Breach> {
    let mut word = 0;
    for (index, byte) in into.iter_mut().enumerate() {
        let address = address.wrapping_add(index as u64);
        if index == 0 || address.is_multiple_of(4) {
            word = load(address & !3)?;
        }
        *byte = word.to_le_bytes()[address as usize % 4];
    }
    Ok(())
}

/// Hands `data` to `store` word by word.
pub(crate) fn write(
    address: u64,
    data: &[u8],
    mut store: impl FnMut(u64, u32) -> Result<(), Breach>,
) -> Result<(), Breach> {
    let (words, rest) = data.as_chunks();
    if !address.is_multiple_of(4) || !rest.is_empty() {
        return Err(Breach::rule(format!(
            "a write of {} bytes at {address:#x}: registers accept only whole, aligned words",
            data.len()
        )));
    }
    (0..).zip(words).try_for_each(|(index, word)| store(address.wrapping_add(4 * index), u32::from_le_bytes(*word)))
}
