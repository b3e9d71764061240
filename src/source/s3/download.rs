//! Receives an object's body, and checks that it is the version that was listed.
//!
//! The size and the version's id must be the listing's. The SDK checks the checksum that S3 stores with an object, if there
//! is one. Failing that, `etags.rs` checks the ETag.

use std::time::Duration;

use aws_sdk_s3::operation::get_object::GetObjectOutput;
use aws_sdk_s3::operation::get_object::builders::GetObjectFluentBuilder;
use aws_sdk_s3::types::ServerSideEncryption;

use super::client::{S3Setback, fault};
use crate::net::{Guard, broken_transfer};
use crate::source::listing::{Keeping, ListedVersion, ReadError};

pub struct ObjectBody {
    pub bytes: Vec<u8>,
    /// Whether the ETag is all that there is to check it by.
    pub needs_etag: bool,
    version_id: Option<String>,
    announced_size: Option<u64>,
}

/// Stops once it has more than `expected` bytes.
pub async fn download(
    request: GetObjectFluentBuilder,
    expected: u64,
    timeout: Duration,
) -> Result<ObjectBody, S3Setback> {
    let answer = request.customize().interceptor(Guard::for_download("S3", timeout)).send().await;
    let mut answer = answer.map_err(|error| fault(&error, "s3:GetObjectVersion on the object"))?;
    let announced_size = answer.content_length.map(|length| length.max(0) as u64);
    let mut bytes = Vec::with_capacity(announced_size.unwrap_or(0).min(expected) as usize);
    while bytes.len() as u64 <= expected {
        match answer.body.try_next().await {
            Ok(Some(chunk)) => bytes.extend_from_slice(&chunk),
            Ok(None) => break,
            Err(error) => {
                return Err(S3Setback::Other(match broken_transfer("S3", &error) {
                    Some(broken) => broken.into(),
                    // The SDK compares checksums after the last byte.
                    None if bytes.len() as u64 == expected => ReadError::WRONG_CHECKSUM,
                    None => ReadError::Failed("the download was cut short; try again".into()),
                }));
            }
        }
    }
    let needs_etag = !has_checksum(&answer) && !is_under_own_key(&answer);
    Ok(ObjectBody { bytes, needs_etag, version_id: answer.version_id, announced_size })
}

fn has_checksum(answer: &GetObjectOutput) -> bool {
    let checksums = [
        answer.checksum_sha256(),
        answer.checksum_sha1(),
        answer.checksum_crc32(),
        answer.checksum_crc32_c(),
        answer.checksum_crc64_nvme(),
    ];
    checksums.iter().any(Option::is_some)
}

fn is_under_own_key(answer: &GetObjectOutput) -> bool {
    let is_kms = answer.server_side_encryption().is_some_and(|method| *method != ServerSideEncryption::Aes256);
    is_kms || answer.sse_customer_algorithm().is_some()
}

impl ObjectBody {
    /// `part` is the length that was asked for, if that is not the whole.
    pub fn check(&self, entry: &ListedVersion, part: Option<u64>) -> Result<(), ReadError> {
        let is_another = self.version_id.as_ref().is_some_and(|id| !id.is_empty() && *id != entry.id);
        if is_another && entry.keeping == Keeping::AsVersion {
            return Err(ReadError::WRONG_VERSION);
        }
        let size = self.bytes.len() as u64;
        let has_right_size = match part {
            // A server may ignore the range and send the whole.
            Some(length) => size >= length && self.announced_size.is_none_or(|all| all == length || all == entry.size),
            None => size == entry.size,
        };
        if has_right_size { Ok(()) } else { Err(ReadError::WRONG_SIZE) }
    }
}
