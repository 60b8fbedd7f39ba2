//! The blocks in which a page holds its data: JSON, compressed with zlib, in Base64.
//!
//! That makes them a sixth of the size, and leaves nothing in them that HTML could take for markup.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::collections::BTreeMap;
use std::io::{self, Write};

/// A block is one line of the page: the first of these, its name, the second, its text, and the third.
const AROUND: [&str; 3] = [r#"<script type="application/octet-stream" id=""#, r#"">"#, "</script>"];
const COMPRESSION_LEVEL: u8 = 6;

pub(super) fn pack(value: &impl Serialize) -> io::Result<String> {
    let json = serde_json::to_vec(value)?;
    Ok(BASE64_STANDARD.encode(miniz_oxide::deflate::compress_to_vec_zlib(&json, COMPRESSION_LEVEL)))
}

pub(super) fn unpack<T: DeserializeOwned>(text: &str) -> io::Result<T> {
    let bytes = BASE64_STANDARD.decode(text).map_err(io::Error::other)?;
    let json = miniz_oxide::inflate::decompress_to_vec_zlib(&bytes).map_err(|it| io::Error::other(it.to_string()))?;
    Ok(serde_json::from_slice(&json)?)
}

pub(super) fn write(to: &mut dyn Write, name: &str, text: &str) -> io::Result<()> {
    writeln!(to, "{}{name}{}{text}{}", AROUND[0], AROUND[1], AROUND[2])
}

/// The name and the text of the block on a line of a page, if there is one.
pub(super) fn find(line: &str) -> Option<(&str, &str)> {
    line.strip_prefix(AROUND[0])?.strip_suffix(AROUND[2])?.split_once(AROUND[1])
}

/// The items of the highest rank that fit in some bytes.
pub(super) struct Budget<R, T> {
    room: isize,
    items: BTreeMap<R, (T, isize)>,
}

impl<R: Ord, T> Budget<R, T> {
    pub(super) fn new(bytes: usize) -> Self {
        Self { room: bytes as isize, items: BTreeMap::new() }
    }

    /// Whether an item of this rank is worth making.
    pub(super) fn wants(&self, rank: &R) -> bool {
        self.items.first_key_value().is_none_or(|(least, (_, bytes))| rank > least || self.room > *bytes)
    }

    pub(super) fn insert(&mut self, rank: R, bytes: usize, item: T) {
        self.room -= bytes as isize;
        self.items.insert(rank, (item, bytes as isize));
        while self.room < 0
            && let Some((_, (_, dropped))) = self.items.pop_first()
        {
            self.room += dropped;
        }
    }

    /// The items, the lowest in rank first.
    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = (&R, &mut T)> {
        self.items.iter_mut().map(|(rank, (item, _))| (rank, item))
    }
}
