//! Attributes that an update sends and that no refresh reads back, so that a plan with no drift says nothing about them.

use crate::terraform::Path;

/// Each start of a type's name, with such attributes. The provider keeps the state's value for them.
const NEVER_READ_BACK: [(&str, &[&str]); 8] = [
    ("aws_lambda_function", &["filename", "s3_bucket", "s3_key", "s3_object_version", "source_code_hash"]),
    ("aws_db_instance", &["manage_master_user_password", "master_user_secret_kms_key_id"]),
    ("aws_rds_cluster", &["manage_master_user_password", "master_user_secret_kms_key_id"]),
    ("aws_redshift", &["manage_master_password", "manage_admin_password"]),
    ("aws_s3_object", &["content", "content_base64", "source", "source_hash"]),
    ("aws_s3_bucket_object", &["content", "content_base64", "source", "source_hash"]),
    ("aws_api_gateway_rest_api", &["body"]),
    ("aws_apigatewayv2_api", &["body"]),
];

pub fn is_never_read_back(kind: &str, path: &Path) -> bool {
    let name = path.root().unwrap_or_default();
    // These only count the changes of a write-only attribute, which can be in a block.
    path.keys().any(|key| key.ends_with("_wo_version") || key.ends_with("_wo_revision"))
        || NEVER_READ_BACK.iter().any(|(start, names)| kind.starts_with(start) && names.contains(&name))
}
