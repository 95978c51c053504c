//! The header of a file. It is in Latin-1 up to version 2 of the format, and in UTF-8 from version 3.

use std::fmt::Display;
use std::io::{self, Read};
use std::panic;

use npyz::{DType, NpyHeader};

use crate::storage::count_items;

const MAGIC: &[u8] = b"\x93NUMPY";

/// NumPy starts the data at a multiple of this many bytes.
const ALIGNMENT: usize = 64;

/// Leaves `file` at the start of its data, whose size does not overflow.
pub(super) fn read(file: &mut impl Read) -> io::Result<NpyHeader> {
    let unusable =
        |why: &dyn Display| io::Error::other(format!("its header cannot be used: {why}"));
    let mut take = |len: usize| {
        let mut bytes = Vec::new();
        match file.by_ref().take(len as u64).read_to_end(&mut bytes)? == len {
            true => Ok(bytes),
            false => Err(io::Error::other("it ends before the header of a .npy file would")),
        }
    };
    let start = take(MAGIC.len() + 2)?;
    let version = match start.strip_prefix(MAGIC) {
        Some(&[version @ 1..=3, 0]) => version,
        Some(other) => return Err(unusable(&format_args!("its version is {other:?}"))),
        None if start.starts_with(b"PK") => {
            return Err(io::Error::other("it is an archive, such as .npz; unzip it"));
        }
        None => return Err(io::Error::other("it is not a .npy file")),
    };
    let len = take(length_bytes(version))?.iter().rfold(0, |len, &byte| len << 8 | byte as usize);
    let mut text = take(len)?;
    // npyz takes every version for UTF-8.
    if version < 3 {
        text = text.into_iter().map(char::from).collect::<String>().into_bytes();
    }
    // In a debug build, it panics over a shape that overflows.
    let header = panic::catch_unwind(|| NpyHeader::from_reader(&framed(3, &text)[..]))
        .map_err(|_| unusable(&"its shape overflows"))?
        .map_err(|why| unusable(&why))?;
    let shape: Vec<_> = header.shape().iter().map(|&axis| axis as usize).collect();
    count_items(&shape)
        .and_then(|len| len.checked_mul(header.dtype().num_bytes().unwrap_or(1)))
        .ok_or_else(|| unusable(&"its shape overflows"))?;
    Ok(header)
}

/// That of a row-major array, in the lowest version that can hold it, as NumPy chooses.
pub(super) fn of(dtype: &DType, shape: &[u64]) -> Vec<u8> {
    let axes: String = shape.iter().map(|axis| format!("{axis}, ")).collect();
    let text =
        format!("{{'descr': {}, 'fortran_order': False, 'shape': ({axes}), }}", dtype.descr());
    let (version, mut text) = match text.chars().map(u8::try_from).collect::<Result<Vec<_>, _>>() {
        Ok(latin) if latin.len() + ALIGNMENT <= u16::MAX.into() => (1, latin),
        Ok(latin) => (2, latin),
        Err(_) => (3, text.into_bytes()),
    };
    let start = framed(version, &[]).len();
    text.resize((start + text.len() + 1).next_multiple_of(ALIGNMENT) - start - 1, b' ');
    text.push(b'\n');
    framed(version, &text)
}

fn framed(version: u8, text: &[u8]) -> Vec<u8> {
    [MAGIC, &[version, 0], &text.len().to_le_bytes()[..length_bytes(version)], text].concat()
}

/// The size of the number that says how long the text is.
fn length_bytes(version: u8) -> usize {
    if version == 1 { 2 } else { 4 }
}
