//! Receives an object's body, and checks that it is the version that was listed.
//!
//! The size must be the listing's. The SDK checks the checksum that S3 stores with an object, if there is one. Failing
//! that, an ETag of 32 hex digits is the body's MD5, unless a KMS or customer key encrypted it. Some other servers'
//! ETags only look like that, so a server is held to them once one has matched, and excused once the same body has
//! come twice without any having matched.

use std::sync::OnceLock;
use std::time::Duration;

use aws_sdk_s3::operation::get_object::GetObjectOutput;
use aws_sdk_s3::operation::get_object::builders::GetObjectFluentBuilder;
use aws_sdk_s3::types::ServerSideEncryption;
use md5::{Digest, Md5};
use tokio::time::timeout;

use super::client::{Fault, fault};
use crate::source::listing::{ListedVersion, ReadError};

type Md5Digest = [u8; 16];

/// What one server's ETags have turned out to be.
#[derive(Default)]
pub struct Etags {
    are_md5: OnceLock<bool>,
}

pub struct Body {
    bytes: Vec<u8>,
    /// Whether the ETag is all that there is to check it by.
    needs_etag: bool,
}

/// Stops once it has more than `expected` bytes.
pub async fn download(request: GetObjectFluentBuilder, expected: u64, patience: Duration) -> Result<Body, Fault> {
    // The first request also makes the connection.
    let answer = timeout(patience * 2, request.send()).await.map_err(|_| Fault::Stalled)?;
    let mut answer = answer.map_err(|error| fault(&error, "s3:GetObjectVersion on the object"))?;
    let announced = answer.content_length.map_or(0, |length| length.max(0) as u64);
    let mut bytes = Vec::with_capacity(announced.min(expected) as usize);
    while bytes.len() as u64 <= expected {
        match timeout(patience, answer.body.try_next()).await.map_err(|_| Fault::Stalled)? {
            Ok(Some(chunk)) => bytes.extend_from_slice(&chunk),
            Ok(None) => break,
            // The SDK compares checksums after the last byte.
            Err(_) if bytes.len() as u64 == expected => return Err(Fault::Other(ReadError::WRONG_CHECKSUM)),
            Err(_) => return Err(Fault::Other(ReadError::Failed("the download was cut short; try again".into()))),
        }
    }
    Ok(Body { bytes, needs_etag: !has_checksum(&answer) && !is_under_own_key(&answer) })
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

impl Body {
    pub fn check_part(self, length: u64) -> Result<Vec<u8>, ReadError> {
        if (self.bytes.len() as u64) < length { Err(ReadError::WRONG_SIZE) } else { Ok(self.bytes) }
    }

    /// `last_digest` is kept from one attempt at this version to the next.
    pub fn check_whole(
        self,
        entry: &ListedVersion,
        etags: &Etags,
        last_digest: &mut Option<Md5Digest>,
    ) -> Result<Vec<u8>, ReadError> {
        if self.bytes.len() as u64 != entry.size {
            return Err(ReadError::WRONG_SIZE);
        }
        let mut listed = Md5Digest::default();
        let looks_like_md5 = hex::decode_to_slice(&entry.etag, &mut listed).is_ok();
        if !self.needs_etag || !looks_like_md5 || etags.are_md5.get() == Some(&false) {
            return Ok(self.bytes);
        }
        let digest: Md5Digest = Md5::digest(&self.bytes).into();
        if digest == listed {
            etags.are_md5.get_or_init(|| true);
            return Ok(self.bytes);
        }
        let came_twice = last_digest.replace(digest) == Some(digest);
        if came_twice && !etags.are_md5.get_or_init(|| false) { Ok(self.bytes) } else { Err(ReadError::WRONG_CHECKSUM) }
    }
}
