//! Streams the parts of a checkpoint, so that neither writing nor reading one needs a second copy in memory.

use std::io::{Error, Read, Result, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// The texts in one value are no longer than this together.
const TEXT_BYTES: usize = 256;

pub fn put(value: &impl Serialize, output: &mut impl Write) -> Result<()> {
    postcard::to_io(value, output).map(drop).map_err(Error::other)
}

pub fn take<T: DeserializeOwned>(input: &mut impl Read) -> Result<T> {
    Ok(postcard::from_io((input, &mut [0; TEXT_BYTES])).map_err(Error::other)?.0)
}

pub fn put_each(items: impl ExactSizeIterator<Item: Serialize>, output: &mut impl Write) -> Result<()> {
    put(&items.len(), output)?;
    items.into_iter().try_for_each(|item| put(&item, output))
}

/// `start` is told how many items will follow.
pub fn take_each<T: DeserializeOwned, C>(
    input: &mut impl Read,
    start: impl FnOnce(usize) -> C,
    mut add: impl FnMut(&mut C, T),
) -> Result<C> {
    let count = take(input)?;
    let mut all = start(count);
    (0..count).try_for_each(|_| take(input).map(|item| add(&mut all, item))).map(|()| all)
}

pub fn put_numbers(numbers: &[impl bytemuck::Pod], output: &mut impl Write) -> Result<()> {
    put(&numbers.len(), output)?;
    output.write_all(bytemuck::cast_slice(numbers))
}

pub fn take_numbers<T: bytemuck::Pod + Default>(input: &mut impl Read) -> Result<Vec<T>> {
    let mut numbers = vec![T::default(); take(input)?];
    input.read_exact(bytemuck::cast_slice_mut(&mut numbers)).map(|()| numbers)
}
