//! Where the requests for a bucket go.

use anyhow::Result;
use aws_sdk_s3::config::{Builder, ResponseChecksumValidation};

use crate::error::hinted;
use crate::source::aws::is_aws_endpoint;
use crate::source::spec::SourceSpec;

/// The bucket in a spec's URL, and the path after it. An access point's ARN can stand for the bucket, and has slashes of its own.
pub fn bucket_and_path(spec: &SourceSpec) -> Result<(&str, &str)> {
    let (bucket, path) = spec.location();
    if bucket.is_empty() {
        return Err(hinted(format!("{} names no bucket", spec.url), "write it as s3://BUCKET[/KEY-OR-PREFIX]"));
    }
    if !bucket.starts_with("arn:") {
        return Ok((bucket, path));
    }
    let whole = &spec.url[spec.url.find("arn:").unwrap_or_default()..];
    let has_region = bucket.split(':').nth(3).is_some_and(|region| !region.is_empty());
    let Some((_, from_name)) = whole.split_once("accesspoint/").filter(|_| has_region) else {
        return Err(hinted(
            format!("{} has an ARN that is not that of an access point in one region", spec.url),
            "write the bucket's name, as in s3://BUCKET/KEY, or s3://arn:aws:s3:REGION:ACCOUNT:accesspoint/NAME/KEY",
        ));
    };
    let (name, path) = from_name.split_once('/').unwrap_or((from_name, ""));
    let name_start = whole.len() - from_name.len();
    Ok((&whole[..name_start + name.len()], path))
}

/// Sets the server and the style of address. With no `endpoint`, the SDK chooses among AWS's.
pub fn addressed(mut config: Builder, spec: &SourceSpec, endpoint: Option<&str>) -> Builder {
    let is_access_point = spec.location().0.starts_with("arn:");
    let is_another_server = endpoint.is_some_and(|endpoint| !is_aws_endpoint(endpoint));
    config = config.force_path_style(spec.use_path_style.unwrap_or(is_another_server) && !is_access_point);
    if let Some(endpoint) = endpoint {
        return config
            .endpoint_url(endpoint)
            .use_fips(false)
            .use_dual_stack(false)
            .response_checksum_validation(ResponseChecksumValidation::WhenRequired);
    }
    if let Some(use_fips) = spec.use_fips_endpoint {
        config = config.use_fips(use_fips);
    }
    if let Some(use_dual_stack) = spec.use_dualstack_endpoint {
        config = config.use_dual_stack(use_dual_stack);
    }
    config
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use aws_sdk_s3::Client;
    use aws_sdk_s3::config::{BehaviorVersion, Credentials, Region};
    use aws_sdk_s3::presigning::PresigningConfig;
    use serde_json::json;

    use super::*;
    use crate::source::s3::SCHEME;
    use crate::terraform::backend::Backend;

    /// The URL that the SDK would download from. A presigned request is never sent.
    fn url_for(spec: &SourceSpec) -> String {
        let config = Builder::new()
            .behavior_version(BehaviorVersion::latest())
            .region(Region::new("us-east-2"))
            .credentials_provider(Credentials::new("id", "secret", None, None, "test"));
        let client = Client::from_conf(addressed(config, spec, spec.server()).build());
        let (bucket, key) = bucket_and_path(spec).unwrap();
        let minute = PresigningConfig::expires_in(Duration::from_secs(60)).unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let request = runtime.block_on(client.get_object().bucket(bucket).key(key).presigned(minute)).unwrap();
        request.uri().split('?').next().unwrap().to_owned()
    }

    fn spec(url: &str, endpoint: Option<&str>) -> SourceSpec {
        SourceSpec { url: url.into(), endpoint: endpoint.map(str::to_owned), ..SourceSpec::default() }
    }

    #[test]
    fn a_backends_bucket_is_addressed_as_terraform_addresses_it() {
        let other = json!({"s3": "https://store.example"});
        for (settings, expected) in [
            (json!({}), "https://states.s3.us-east-2.amazonaws.com/k"),
            (json!({"use_path_style": true}), "https://s3.us-east-2.amazonaws.com/states/k"),
            (json!({"use_fips_endpoint": true}), "https://states.s3-fips.us-east-2.amazonaws.com/k"),
            (json!({"use_dualstack_endpoint": true}), "https://states.s3.dualstack.us-east-2.amazonaws.com/k"),
            (json!({"endpoints": other}), "https://states.store.example/k"),
            (json!({"endpoints": other, "use_fips_endpoint": true}), "https://states.store.example/k"),
            (json!({"endpoints": other, "use_path_style": true}), "https://store.example/states/k"),
            (json!({"endpoint": "https://store.example", "force_path_style": true}), "https://store.example/states/k"),
        ] {
            let pointer = json!({"backend": {"type": "s3", "config": settings}}).to_string();
            let backend = Backend::parse(pointer.as_bytes()).ok().unwrap();
            let configured = (SCHEME.backend.unwrap().configure)(&backend, spec("s3://states/k", None));
            assert_eq!(url_for(&configured), expected, "{settings}");
        }
    }

    #[test]
    fn an_endpoint_with_no_backend_has_path_style_unless_it_is_awss() {
        let through = |endpoint| url_for(&spec("s3://states/k", Some(endpoint)));
        assert_eq!(through("http://minio:9000"), "http://minio:9000/states/k");
        assert_eq!(
            through("https://s3-fips.us-east-2.amazonaws.com"),
            "https://states.s3-fips.us-east-2.amazonaws.com/k"
        );
    }

    #[test]
    fn an_access_points_arn_stands_for_the_bucket_and_names_its_region() {
        let arn = "arn:aws:s3:eu-west-1:123456789012:accesspoint/audit";
        let expected = "https://audit-123456789012.s3-accesspoint.eu-west-1.amazonaws.com/prod/k";
        assert_eq!(url_for(&spec(&format!("s3://{arn}/prod/k"), None)), expected);
        assert_eq!(bucket_and_path(&spec(&format!("s3://{arn}"), None)).unwrap(), (arn, ""));
        assert_eq!(bucket_and_path(&spec("s3://states/accesspoint/k", None)).unwrap(), ("states", "accesspoint/k"));
        for other in ["s3://arn:aws:s3:::states/k", "s3://arn:aws:s3::123456789012:accesspoint/all.mrap/k"] {
            assert!(bucket_and_path(&spec(other, None)).is_err());
        }
    }
}
