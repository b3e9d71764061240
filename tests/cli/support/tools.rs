//! Real programs, from the folder that `.ci/run` installs them into.

use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::time::Duration;
use std::{env, thread};

use aws_sdk_s3::config::{BehaviorVersion, Credentials, Region};
use aws_sdk_s3::types::{BucketVersioningStatus, VersioningConfiguration};

use super::Sandbox;
use super::sandbox::{ACCESS_KEY, Output, SECRET_KEY};

/// A path below `$TFHIST_TOOLS`, which must exist.
pub fn installed(name: &str) -> PathBuf {
    let default = || env::home_dir().unwrap().join(".cache/tfhist-tools");
    let path = env::var_os("TFHIST_TOOLS").map_or_else(default, PathBuf::from).join(name);
    assert!(path.exists(), "{} is missing; .ci/run installs it", path.display());
    path
}

impl Sandbox {
    /// Runs `terraform`, `tofu` or `rclone`, which must succeed, and returns its standard output.
    #[track_caller]
    pub fn tool(&self, line: &str) -> String {
        let words = shlex::split(line).unwrap();
        let child = self.program(installed(&format!("bin/{}", words[0]))).args(&words[1..]).spawn().unwrap();
        Output::of(line, child).success().stdout
    }

    /// Initialises `folder` with the installed providers, so that no registry is asked.
    #[track_caller]
    pub fn init(&self, program: &str, folder: &str) {
        let plugins = installed("plugins");
        self.tool(&format!("{program} -chdir={folder} init -input=false -plugin-dir '{}'", plugins.display()));
    }
}

pub struct Minio {
    pub endpoint: String,
    server: Child,
    client: aws_sdk_s3::Client,
    runtime: tokio::runtime::Runtime,
    _data: Sandbox,
}

impl Minio {
    pub fn start() -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let mut data = Sandbox::new();
        data.set("MINIO_ROOT_USER", ACCESS_KEY).set("MINIO_ROOT_PASSWORD", SECRET_KEY);
        let mut command = data.program(installed("bin/minio"));
        command.args(["server", "--address", &address.to_string(), "data"]);
        let server = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let endpoint = format!("http://{address}");
        let config = aws_sdk_s3::Config::builder()
            .behavior_version(BehaviorVersion::latest())
            .credentials_provider(Credentials::new(ACCESS_KEY, SECRET_KEY, None, None, "tests"))
            .region(Region::new("us-east-1"))
            .endpoint_url(&endpoint)
            .force_path_style(true);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let mut minio =
            Self { endpoint, server, client: aws_sdk_s3::Client::from_conf(config.build()), runtime, _data: data };
        while TcpStream::connect(address).is_err()
            || minio.runtime.block_on(minio.client.list_buckets().send()).is_err()
        {
            assert!(minio.server.try_wait().unwrap().is_none(), "MinIO did not start");
            thread::sleep(Duration::from_millis(100));
        }
        minio
    }

    /// A new sandbox whose `AWS_ENDPOINT_URL` is this server.
    pub fn sandbox(&self) -> Sandbox {
        let mut sandbox = Sandbox::new();
        sandbox.set("AWS_ENDPOINT_URL", &self.endpoint);
        sandbox
    }

    pub fn create_bucket(&self, bucket: &str) {
        self.runtime.block_on(self.client.create_bucket().bucket(bucket).send()).unwrap();
    }

    pub fn create_versioned_bucket(&self, bucket: &str) {
        self.create_bucket(bucket);
        let enabled = VersioningConfiguration::builder().status(BucketVersioningStatus::Enabled).build();
        let request = self.client.put_bucket_versioning().bucket(bucket).versioning_configuration(enabled);
        self.runtime.block_on(request.send()).unwrap();
    }

    pub fn put(&self, bucket: &str, key: &str, body: Vec<u8>) {
        self.runtime.block_on(self.client.put_object().bucket(bucket).key(key).body(body.into()).send()).unwrap();
    }

    /// The id of the key's current version.
    pub fn current(&self, bucket: &str, key: &str) -> String {
        self.runtime.block_on(self.client.head_object().bucket(bucket).key(key).send()).unwrap().version_id.unwrap()
    }

    pub fn delete(&self, bucket: &str, key: &str) {
        self.runtime.block_on(self.client.delete_object().bucket(bucket).key(key).send()).unwrap();
    }

    /// Deletes one version for good.
    pub fn purge(&self, bucket: &str, key: &str, id: &str) {
        self.runtime.block_on(self.client.delete_object().bucket(bucket).key(key).version_id(id).send()).unwrap();
    }

    /// The same as `backend`, with its locks in the table `locks`.
    pub fn backend_with_dynamodb(&self, bucket: &str, key: &str) -> String {
        self.backend(bucket, key).replace("use_lockfile                = true", "dynamodb_table = \"locks\"")
    }

    /// A `backend` block that reaches this server and nothing else.
    pub fn backend(&self, bucket: &str, key: &str) -> String {
        let endpoint = &self.endpoint;
        format!(
            r#"terraform {{
              backend "s3" {{
                bucket                      = "{bucket}"
                key                         = "{key}"
                region                      = "us-east-1"
                endpoints                   = {{ s3 = "{endpoint}" }}
                use_path_style              = true
                use_lockfile                = true
                skip_credentials_validation = true
                skip_metadata_api_check     = true
                skip_requesting_account_id  = true
              }}
            }}"#
        )
    }
}

impl Drop for Minio {
    fn drop(&mut self) {
        self.server.kill().ok();
        self.server.wait().ok();
    }
}
