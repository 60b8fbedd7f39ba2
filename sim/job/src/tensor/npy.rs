//! NumPy's .npy files.

use super::{Format, Matrices, Tensor};
use crate::error::{Error, Result, bail, ensure};
use crate::files;
use half::f16;
use std::io::{self, Write};
use std::path::Path;

const MAGIC: &[u8] = b"\x93NUMPY";
const LIMIT_MIB: u64 = 2049;

/// An array from a .npy file: booleans, integers or floats, in either byte order and either order of axes.
#[derive(Debug)]
pub struct Npy {
    file: Vec<u8>,
    data_start: usize,
    element: Element,
    fortran_order: bool,
    shape: Vec<usize>,
}

#[derive(Clone, Copy, Debug)]
struct Element {
    /// NumPy's letter: `b`, `i`, `u` or `f`.
    kind: char,
    bytes: usize,
    big_endian: bool,
}

impl Element {
    fn parse(descr: &str) -> Result<Self> {
        let mut letters = descr.trim_start_matches(['<', '>', '|', '=']).chars();
        match (letters.next(), letters.as_str().parse()) {
            (Some(kind @ 'b'), Ok(bytes @ 1))
            | (Some(kind @ ('i' | 'u')), Ok(bytes @ (1 | 2 | 4 | 8)))
            | (Some(kind @ 'f'), Ok(bytes @ (2 | 4 | 8))) => {
                Ok(Self { kind, bytes, big_endian: descr.starts_with('>') })
            }
            (Some('c'), _) => bail!("it holds complex numbers, which no format of the chip does; save each part apart"),
            (Some('f'), _) => bail!("it holds long doubles, whose layout depends on the host; save it as float64"),
            _ => bail!("it holds elements of type `{descr}`, not plain numbers; save it with astype(numpy.float32)"),
        }
    }

    fn value(self, bytes: &[u8]) -> f64 {
        let append = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        let bits = if self.big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rfold(0, append) };
        let unused = 64 - 8 * self.bytes;
        match (self.kind, self.bytes) {
            ('f', 2) => f16::from_bits(bits as u16).into(),
            ('f', 4) => f32::from_bits(bits as u32).into(),
            ('f', _) => f64::from_bits(bits),
            ('i', _) => ((bits << unused) as i64 >> unused) as f64,
            _ => bits as f64,
        }
    }
}

impl Npy {
    /// Reads a file.
    pub fn read(path: &Path) -> Result<Self> {
        files::read(path, LIMIT_MIB, MAGIC, Self::parse)
    }

    fn parse(file: Vec<u8>) -> Result<Self> {
        ensure!(!file.starts_with(b"PK"), "this is a .npz archive; save one array with numpy.save");
        let (header, data_start) = header(&file)?;
        let damaged = |key: &str| Error::new(format_args!("the .npy header has no valid `{key}`"));
        let descr = value_of(header, "descr").ok_or_else(|| damaged("descr"))?;
        ensure!(!descr.starts_with('['), "it holds records, not plain numbers; save one field");
        let element = Element::parse(descr.split(['\'', '"']).nth(1).ok_or_else(|| damaged("descr"))?)?;
        let fortran_order = match value_of(header, "fortran_order") {
            Some(value) if value.starts_with("True") => true,
            Some(value) if value.starts_with("False") => false,
            _ => return Err(damaged("fortran_order")),
        };
        let shape = value_of(header, "shape").and_then(tuple).ok_or_else(|| damaged("shape"))?;
        let (needed, present) = (Matrices::of(&shape)?.elements() * element.bytes, file.len() - data_start);
        ensure!(
            present >= needed,
            "the file is truncated: its shape needs {needed} bytes of data, and it has {present}"
        );
        ensure!(present == needed, "the file has {} bytes more than its shape needs", present - needed);
        Ok(Self { file, data_start, element, fortran_order, shape })
    }

    /// Its dimensions.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The element at a row-major index.
    ///
    /// # Panics
    /// May panic if there is no such element.
    pub fn get(&self, mut index: usize) -> f64 {
        if self.fortran_order {
            let reverse = |(rest, stored), size: &usize| (rest / size, stored * size + rest % size);
            index = self.shape.iter().rev().fold((index, 0), reverse).1;
        }
        self.element.value(&self.file[self.data_start + index * self.element.bytes..][..self.element.bytes])
    }

    /// Writes a tensor, all or nothing. Formats that NumPy lacks become float32, which holds them exactly.
    pub fn write(path: &Path, tensor: &Tensor) -> Result<()> {
        files::write_atomically(path, |file| serialize(tensor, file))
    }
}

/// The header's text, and where the data starts.
fn header(file: &[u8]) -> Result<(&str, usize)> {
    let (start, length) = match *file.strip_prefix(MAGIC).ok_or(Error::new("not a .npy file"))? {
        [1, _, a, b, ..] => (10, u32::from_le_bytes([a, b, 0, 0])),
        [2 | 3, _, a, b, c, d, ..] => (12, u32::from_le_bytes([a, b, c, d])),
        [major @ (0 | 4..), minor, ..] => bail!("version {major}.{minor} of the .npy format is unknown"),
        _ => bail!("the file is truncated within its header"),
    };
    let end = start + length as usize;
    let text = file.get(start..end).ok_or(Error::new("the file is truncated within its header"))?;
    Ok((str::from_utf8(text).map_err(|_| Error::new("the .npy header is not text"))?, end))
}

/// What follows a key in the header's Python dictionary.
fn value_of<'a>(header: &'a str, key: &str) -> Option<&'a str> {
    let after = header.split_once(key)?.1.strip_prefix(['\'', '"'])?;
    Some(after.trim_start().strip_prefix(':')?.trim_start())
}

fn tuple(text: &str) -> Option<Vec<usize>> {
    let items = text.strip_prefix('(')?.split_once(')')?.0.trim().split_terminator(',');
    // Python 2 wrote long integers with an L.
    items.map(|item| item.trim().trim_end_matches('L').parse().ok()).collect()
}

fn serialize(tensor: &Tensor, file: &mut dyn Write) -> io::Result<()> {
    let (descr, stored) = match tensor.format {
        Format::Fp32 | Format::Bf16 | Format::Bfp8 | Format::Bfp4 => ("<f4", Format::Fp32),
        Format::Fp16 => ("<f2", Format::Fp16),
        Format::Int32 => ("<i4", Format::Int32),
        Format::Uint32 => ("<u4", Format::Uint32),
        Format::Uint16 => ("<u2", Format::Uint16),
        Format::Uint8 => ("|u1", Format::Uint8),
    };
    let sizes: Vec<_> = tensor.shape().iter().map(usize::to_string).collect();
    let shape = sizes.join(", ") + if sizes.len() == 1 { "," } else { "" };
    let header = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({shape}), }}");
    // The format asks that the data start at a multiple of 64 bytes, after a newline.
    let prefix = MAGIC.len() + 4;
    let length = (prefix + header.len() + 1).next_multiple_of(64) - prefix;
    file.write_all(&[MAGIC, &[1, 0], &(length as u16).to_le_bytes()].concat())?;
    writeln!(file, "{header:0$}", length - 1)?;
    tensor.values().try_for_each(|value| {
        let element = &mut [0; 4][..stored.bits() / 8];
        stored.encode(&[value], element);
        file.write_all(element)
    })
}
