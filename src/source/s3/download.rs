//! Receives an object's body, and checks that it is the version that was listed.
//!
//! The size and the version's id must be the listing's, and the bytes must match the checksum that S3 stores with the object.
//! If there is none, `etags.rs` checks the ETag. Terraform stores a SHA-256, which the database needs too. So the bytes are hashed
//! as they arrive, and the SDK is not asked to check them again.

use std::time::Duration;

use aws_sdk_s3::operation::get_object::GetObjectOutput;
use aws_sdk_s3::operation::get_object::builders::GetObjectFluentBuilder;
use aws_sdk_s3::types::ServerSideEncryption;
use aws_smithy_checksums::ChecksumAlgorithm;
use base64::prelude::{BASE64_STANDARD, Engine};

use super::client::{S3Setback, fault};
use super::receiving::ArrivingBody;
use crate::net::{Guard, broken_transfer};
use crate::source::listing::{Keeping, ListedVersion, ReadError};

pub struct ObjectBody {
    pub bytes: Vec<u8>,
    pub sha256: [u8; 32],
    /// Whether the ETag is all that there is to check it by.
    pub needs_etag: bool,
    version_id: Option<String>,
    announced_size: Option<u64>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Whole,
    /// No checksum covers it.
    Start,
}

/// Stops once it has more than `expected` bytes.
pub async fn download(
    request: GetObjectFluentBuilder,
    expected: u64,
    extent: Extent,
    timeout: Duration,
) -> Result<ObjectBody, S3Setback> {
    let request = request.customize().mutate_request(move |request| {
        if extent == Extent::Whole {
            request.headers_mut().insert("x-amz-checksum-mode", "ENABLED");
        }
    });
    let answer = request.interceptor(Guard::for_download("S3", timeout)).send().await;
    let mut answer = answer.map_err(|error| fault(&error, "s3:GetObjectVersion on the object"))?;
    let announced_size = answer.content_length.map(|length| length.max(0) as u64);
    let body = ArrivingBody::with_capacity(announced_size.unwrap_or(0).min(expected) as usize);
    while body.size() <= expected {
        match answer.body.try_next().await {
            Ok(Some(chunk)) => body.add(&chunk),
            Ok(None) => break,
            Err(error) => {
                return Err(S3Setback::Other(match broken_transfer("S3", &error) {
                    Some(broken) => broken.into(),
                    None => ReadError::Failed("the download was cut short; try again".into()),
                }));
            }
        }
    }
    // The other downloads get a turn, so that the last bytes need not be hashed alone.
    tokio::task::yield_now().await;
    let ((bytes, sha256), stored) = (body.finish(), stored_checksum(&answer));
    // The checksum of an upload in parts is that of the parts' checksums, and ends with their number.
    if let Some((algorithm, stored)) = stored.filter(|(_, stored)| !stored.contains('-'))
        && extent == Extent::Whole
        && bytes.len() as u64 == expected
        && BASE64_STANDARD.decode(stored).ok() != Some(checksum(algorithm, &bytes, sha256))
    {
        return Err(S3Setback::Other(ReadError::WRONG_CHECKSUM));
    }
    let needs_etag = stored.is_none() && !is_under_own_key(&answer);
    Ok(ObjectBody { bytes, sha256, needs_etag, version_id: answer.version_id, announced_size })
}

fn stored_checksum(answer: &GetObjectOutput) -> Option<(ChecksumAlgorithm, &str)> {
    let checksums = [
        (ChecksumAlgorithm::Sha256, answer.checksum_sha256()),
        (ChecksumAlgorithm::Crc64Nvme, answer.checksum_crc64_nvme()),
        (ChecksumAlgorithm::Crc32c, answer.checksum_crc32_c()),
        (ChecksumAlgorithm::Crc32, answer.checksum_crc32()),
        (ChecksumAlgorithm::Sha1, answer.checksum_sha1()),
    ];
    checksums.into_iter().find_map(|(algorithm, stored)| Some((algorithm, stored?)))
}

fn checksum(algorithm: ChecksumAlgorithm, bytes: &[u8], sha256: [u8; 32]) -> Vec<u8> {
    if algorithm == ChecksumAlgorithm::Sha256 {
        return sha256.to_vec();
    }
    let mut checksum = algorithm.into_impl();
    checksum.update(bytes);
    checksum.finalize().to_vec()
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
