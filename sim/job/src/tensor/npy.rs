//! NumPy's .npy files.

use super::float::Float;
use super::format::Format;
use super::paged::Tensor;
use super::shape::Matrices;
use crate::error::{Error, Result, bail, ensure};
use crate::files::{self, Source};
use half::f16;
use npyz::{AutoSerialize, DType, Deserialize, NpyFile, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};
use std::fmt;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

const MAGIC: &[u8] = b"\x93NUMPY";
const LIMIT_MIB: u64 = 2049;
/// NumPy's own limit.
const HEADER_BYTES: u32 = 10_000;
/// A header of plain numbers has two. The time to parse one doubles with each level of them.
const HEADER_BRACKETS: usize = 8;

/// An array from a .npy file: booleans, integers or floats, in either byte order and either order of axes.
pub struct Npy {
    /// The elements in the file's order. They stay in the file's type, which may be an eighth of an `f64`.
    element: Elements,
    order: Order,
    shape: Vec<usize>,
}

type Elements = Box<dyn Fn(usize) -> f64 + Send + Sync>;

impl Npy {
    /// Reads a file.
    pub fn read(path: &Path) -> Result<Self> {
        Source::open(path).and_then(Self::parse).map_err(|error| error.within(path.display()))
    }

    fn parse(source: Source) -> Result<Self> {
        source.stated_bytes(LIMIT_MIB)?;
        ensure!(!source.head().starts_with(b"PK"), "this is a .npz archive; save one array with numpy.save");
        let header_bytes = header_bytes(source.head())?;
        let mut data = BufReader::new(source.into_reader().take(LIMIT_MIB << 20));
        let header = read_header(&mut data, header_bytes)?;
        let (order, shape) = (header.order(), Vec::from_iter(header.shape().iter().map(|&size| size as usize)));
        Matrices::of(&shape)?;

        let DType::Plain(kind) = header.dtype() else {
            bail!("the array holds records, not plain numbers; save one field")
        };
        let file = NpyFile::with_header(header, &mut data as &mut dyn Read);
        let element = match (kind.type_char(), kind.size_field()) {
            (TypeChar::Bool, _) => elements(file, |value: bool| value.into()),
            (TypeChar::Int, 1) => elements(file, |value: i8| value.into()),
            (TypeChar::Int, 2) => elements(file, |value: i16| value.into()),
            (TypeChar::Int, 4) => elements(file, |value: i32| value.into()),
            (TypeChar::Int, 8) => elements(file, |value: i64| value as f64),
            (TypeChar::Uint, 1) => elements(file, |value: u8| value.into()),
            (TypeChar::Uint, 2) => elements(file, |value: u16| value.into()),
            (TypeChar::Uint, 4) => elements(file, |value: u32| value.into()),
            (TypeChar::Uint, 8) => elements(file, |value: u64| value as f64),
            (TypeChar::Float, 2) => elements(file, f16::widen),
            (TypeChar::Float, 4) => elements(file, f32::widen),
            (TypeChar::Float, 8) => elements(file, |value: f64| value),
            (TypeChar::Float, _) => {
                bail!("the array holds long doubles, whose layout depends on the host; save it as float64")
            }
            (TypeChar::Complex, _) => {
                bail!(
                    "the array holds complex numbers, which the chip has no format for; save the real and \
                     imaginary parts separately"
                )
            }
            _ => bail!(
                "the array holds elements of type `{kind}`, not plain numbers; save it with astype(numpy.float32)"
            ),
        }?;
        let surplus = io::copy(&mut data, &mut io::sink()).map_err(Error::new)?;
        ensure!(surplus == 0, "the file has {surplus} bytes more than its shape needs");
        Ok(Self { element, order, shape })
    }

    /// Its dimensions.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The element at a row-major index. A NaN keeps its sign and payload.
    ///
    /// # Panics
    /// May panic if there is no such element.
    pub fn get(&self, mut index: usize) -> f64 {
        if self.order == Order::Fortran {
            let reverse = |(rest, stored), size: &usize| (rest / size, stored * size + rest % size);
            index = self.shape.iter().rev().fold((index, 0), reverse).1;
        }
        (self.element)(index)
    }

    /// Writes a tensor, all or nothing. Formats that NumPy lacks become float32, which holds them exactly.
    pub fn write(path: &Path, tensor: &Tensor) -> Result<()> {
        files::write_atomically(path, |file| match tensor.format {
            Format::Fp32 | Format::Bf16 | Format::Bfp8 | Format::Bfp4 => write_as(file, tensor, f32::narrow),
            Format::Fp16 => write_as(file, tensor, f16::narrow),
            Format::Int32 => write_as(file, tensor, |value| value as i32),
            Format::Uint32 => write_as(file, tensor, |value| value as u32),
            Format::Uint16 => write_as(file, tensor, |value| value as u16),
            Format::Uint8 => write_as(file, tensor, |value| value as u8),
        })
    }
}

impl fmt::Debug for Npy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Npy").field("shape", &self.shape).finish_non_exhaustive()
    }
}

/// The bytes before the data. `npyz` would take as much memory as a damaged file asks for.
fn header_bytes(head: &[u8]) -> Result<usize> {
    let (start, length) = match *head.strip_prefix(MAGIC).ok_or(Error::new("not a .npy file"))? {
        [1, _, a, b, ..] => (10, u32::from_le_bytes([a, b, 0, 0])),
        [_, _, a, b, c, d, ..] => (12, u32::from_le_bytes([a, b, c, d])),
        _ => bail!("the file is truncated within its header"),
    };
    ensure!(length <= HEADER_BYTES, "the .npy header is longer than the limit of {HEADER_BYTES} bytes");
    Ok(start + length as usize)
}

fn read_header(file: &mut impl Read, bytes: usize) -> Result<NpyHeader> {
    let mut header = vec![0; bytes];
    file.read_exact(&mut header).map_err(|error| truncated(error, "within its header"))?;
    let brackets = header.iter().filter(|byte| b"([{".contains(byte)).count();
    ensure!(
        brackets <= HEADER_BRACKETS,
        "the .npy header is damaged, or the array holds records instead of plain numbers"
    );
    // Python 2 wrote long integers with an L.
    for index in 12..header.len() {
        if header[index] == b'L' && header[index - 1].is_ascii_digit() {
            header[index] = b' ';
        }
    }
    NpyHeader::from_reader(&header[..]).map_err(|error| Error::new(error).within("the .npy header cannot be read"))
}

fn elements<T: Deserialize + Copy + Send + Sync + 'static>(
    file: NpyFile<&mut dyn Read>,
    value: fn(T) -> f64,
) -> Result<Elements> {
    let (mut elements, count) = (Vec::new(), file.len() as usize);
    elements.try_reserve_exact(count).map_err(Error::new)?;
    for element in file.data().map_err(Error::new)? {
        let place = || format!("after {} of its {count} elements", elements.len());
        elements.push(element.map_err(|error| truncated(error, &place()))?);
    }
    Ok(Box::new(move |index| value(elements[index])))
}

fn truncated(error: io::Error, place: &str) -> Error {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => Error::new(format_args!("the file is truncated {place}")),
        _ => Error::new(error),
    }
}

fn write_as<T: AutoSerialize>(file: &mut dyn Write, tensor: &Tensor, element: impl Fn(f64) -> T) -> io::Result<()> {
    let shape = Vec::from_iter(tensor.shape().iter().map(|&size| size as u64));
    let mut writer = WriteOptions::new().default_dtype().shape(&shape).writer(file).begin_nd()?;
    writer.extend(tensor.values().map(element))?;
    writer.finish()
}
