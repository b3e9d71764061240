//! Input that can be read only once. A temporary file would hold its secrets in the clear, so it is kept compressed.

use std::io::{self, Read};

use crate::evidence::MAX_FILE_BYTES;

pub struct Packed {
    pub size: u64,
    bytes: Vec<u8>,
}

impl Packed {
    /// `None` if it is over the limit for a file.
    pub fn read(input: impl Read) -> io::Result<Option<Self>> {
        let mut packer = zstd::Encoder::new(Vec::new(), 1)?;
        let size = io::copy(&mut input.take(MAX_FILE_BYTES + 1), &mut packer)?;
        Ok(Some(Self { size, bytes: packer.finish()? }).filter(|_| size <= MAX_FILE_BYTES))
    }

    pub fn open(&self) -> io::Result<impl Read> {
        zstd::Decoder::with_buffer(&self.bytes[..])
    }
}
