//! Reads one page of ListObjectVersions, keeping the order of its versions and delete markers.

use std::sync::{Arc, Mutex, PoisonError};

use aws_sdk_s3::config::interceptors::AfterDeserializationInterceptorContextRef;
use aws_sdk_s3::config::{ConfigBag, Intercept, RuntimeComponents};
use aws_sdk_s3::error::BoxError;
use aws_sdk_s3::operation::list_object_versions::ListObjectVersionsOutput;
use aws_sdk_s3::primitives::DateTime;
use memchr::memmem;

use super::listing::{self, BucketEntry};
use crate::sorting::Sorting;
use crate::time::Time;

/// A page's entries with their keys, in the order of its XML.
pub fn entries<'a>(page: &'a ListObjectVersionsOutput, order: &MarkerOrder) -> Vec<(&'a str, BucketEntry)> {
    let entry = |id: Option<&str>, time: Option<&DateTime>, is_latest: Option<bool>| {
        let time = time.and_then(|time| time.to_millis().ok());
        let entry = listing::entry(id, Time(time.unwrap_or(0)));
        BucketEntry { entry, is_latest: is_latest == Some(true) }
    };
    let mut versions = page.versions().iter().map(|version| {
        let mut listed = entry(version.version_id(), version.last_modified(), version.is_latest);
        listed.entry.etag = version.e_tag().unwrap_or_default().trim_matches('"').to_owned();
        (listed.entry.size, listed.entry.is_delete_marker) = (version.size.unwrap_or(0).max(0) as u64, false);
        (version.key().unwrap_or_default(), listed)
    });
    let markers = page.delete_markers().iter();
    let mut markers = markers.map(|marker| {
        (marker.key().unwrap_or_default(), entry(marker.version_id(), marker.last_modified(), marker.is_latest))
    });
    let order = order.0.lock().unwrap_or_else(PoisonError::into_inner);
    let mut entries: Vec<_> =
        order.iter().filter_map(|is_marker| if *is_marker { markers.next() } else { versions.next() }).collect();
    entries.extend(versions.chain(markers));
    entries
}

/// For each entry of a page, whether it is a delete marker. The SDK puts the two kinds in separate lists, which
/// loses the order of a write and a deletion in the same second.
#[derive(Clone, Debug, Default)]
pub struct MarkerOrder(Arc<Mutex<Vec<bool>>>);

impl Intercept for MarkerOrder {
    fn name(&self) -> &'static str {
        "MarkerOrder"
    }

    fn read_after_deserialization(
        &self,
        context: &AfterDeserializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        // A body that broke off has an error of its own.
        let Some(xml) = context.response().body().bytes() else { return Ok(()) };
        // The SDK reads XML that stops half-way as a short listing.
        if context.response().status().is_success() && !xml.trim_ascii_end().ends_with(b"Result>") {
            return Err("the listing is cut short".into());
        }
        let mut tags: Vec<_> = memmem::find_iter(xml, b"<Version>").map(|at| (at, false)).collect();
        tags.extend(memmem::find_iter(xml, b"<DeleteMarker>").map(|at| (at, true)));
        tags.order();
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) =
            tags.into_iter().map(|(_, is_marker)| is_marker).collect();
        Ok(())
    }
}
