//! zstd compression against an earlier, similar text.

use std::cell::RefCell;

use anyhow::{Context, Result, anyhow};
use zstd::zstd_safe::{self, CCtx, CParameter, DCtx, DParameter};

const MAX_WINDOW_LOG: u32 = if cfg!(target_pointer_width = "64") { 31 } else { 30 };
/// Above this size zstd overlooks most of the base, unless it matches at long distance.
const LARGE: usize = 128 << 10;

thread_local! {
    // Setting up a context costs more than packing one instance.
    static COMPRESSOR: RefCell<CCtx<'static>> = RefCell::new(CCtx::create());
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

/// `base` may be empty.
pub fn compress(text: &[u8], base: &[u8]) -> Result<Vec<u8>> {
    let mut packed = Vec::with_capacity(zstd_safe::compress_bound(text.len()));
    if base.len() < LARGE {
        COMPRESSOR.with_borrow_mut(|context| context.compress_using_dict(&mut packed, text, base, 3)).map_err(fault)?;
        return Ok(packed);
    }
    let window_log = (text.len() + base.len()).next_power_of_two().ilog2().min(MAX_WINDOW_LOG);
    let mut context = CCtx::create();
    for parameter in [
        CParameter::CompressionLevel(3),
        CParameter::WindowLog(window_log),
        CParameter::EnableLongDistanceMatching(true),
    ] {
        context.set_parameter(parameter).map_err(fault)?;
    }
    context.ref_prefix(base).map_err(fault)?;
    context.compress2(&mut packed, text).map_err(fault)?;
    Ok(packed)
}

pub fn decompress(packed: &[u8], base: &[u8]) -> Result<Vec<u8>> {
    let size = zstd_safe::get_frame_content_size(packed).ok().flatten().filter(|size| *size <= 1 << 32);
    let mut text = Vec::new();
    text.try_reserve_exact(usize::try_from(size.context("compressed content is damaged")?)?)?;
    if base.len() < LARGE {
        DECOMPRESSOR
            .with_borrow_mut(|context| context.decompress_using_dict(&mut text, packed, base))
            .map_err(fault)?;
        return Ok(text);
    }
    let mut context = DCtx::create();
    context.set_parameter(DParameter::WindowLogMax(MAX_WINDOW_LOG)).map_err(fault)?;
    context.ref_prefix(base).map_err(fault)?;
    context.decompress(&mut text, packed).map_err(fault)?;
    Ok(text)
}

fn fault(code: usize) -> anyhow::Error {
    anyhow!("compressed content is damaged ({})", zstd_safe::get_error_name(code))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_change_to_a_base_of_any_size_packs_small() {
        for lines in [100, 100_000u64] {
            let base: String =
                (0..lines).map(|line| format!("{:x}\n", line.wrapping_mul(0x9e37_79b9_7f4a_7c15))).collect();
            let text = format!("changed\n{base}");
            let packed = compress(text.as_bytes(), base.as_bytes()).unwrap();
            assert!(packed.len() * 20 < text.len(), "{} bytes for {lines} lines", packed.len());
            assert!(decompress(&packed, base.as_bytes()).unwrap() == text.as_bytes());
            assert!(decompress(&packed[..packed.len() - 1], base.as_bytes()).is_err());
        }
    }
}
