//! Reads reality through the user's own Terraform, OpenTofu or Terragrunt, with a refresh-only plan.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{ChildStdout, Command, Stdio};

use anyhow::Result;

use super::private_folder::PrivateFolder;
use crate::error::hinted;
use crate::evidence::{EvidenceReader, FileContent, MAX_FILE_BYTES, is_refusal_of_access};
use crate::ingest::OwnRefresh;
use crate::secrets::Redactor;
use crate::sentence::{Text, text};
use crate::source::{Program, RootModule, variable};
use crate::terraform::{Address, Value};
use crate::text::{decoded, shorten};

/// Names the program, where the folder's own files suggest the wrong one.
const PROGRAM_VARIABLE: &str = "TFHIST_TERRAFORM";
/// These come last, so that nothing in `TF_CLI_ARGS` or a `terragrunt.hcl` outranks them.
const OWN_OPTIONS: [&str; 6] =
    ["-refresh-only", "-lock=false", "-input=false", "-detailed-exitcode=false", "-no-color", "-json"];
/// Any other option could take a lock or write a file.
const PASSED_OPTIONS: [&str; 6] = ["var", "var-file", "target", "exclude", "parallelism", "compact-warnings"];
/// By their present and their former names: Terragrunt asks nothing, runs no `init`, and leaves the bucket alone.
const FOR_TERRAGRUNT: [(&str, &str); 9] = [
    ("TG_NON_INTERACTIVE", "true"),
    ("TERRAGRUNT_NON_INTERACTIVE", "true"),
    ("TG_NO_AUTO_INIT", "true"),
    ("TERRAGRUNT_AUTO_INIT", "false"),
    ("TG_TF_FORWARD_STDOUT", "true"),
    ("TERRAGRUNT_FORWARD_TF_STDOUT", "true"),
    ("TG_DISABLE_BUCKET_UPDATE", "true"),
    ("TERRAGRUNT_DISABLE_BUCKET_UPDATE", "true"),
    ("TG_BACKEND_BOOTSTRAP", "false"),
];
const ERROR_CHARS: usize = 1500;

/// Fails unless each is an option that a plan may be given here, or its value.
pub fn check_plan_options(options: &[String]) -> Result<()> {
    let mut options = options.iter();
    while let Some(option) = options.next() {
        let name =
            option.strip_prefix('-').unwrap_or_default().trim_start_matches('-').split('=').next().unwrap_or_default();
        let takes_next = !option.contains('=') && name != "compact-warnings";
        if !PASSED_OPTIONS.contains(&name) || (takes_next && options.next().is_none()) {
            let cause = format!("a refresh cannot be given {}", option.split('=').next().unwrap_or_default());
            return Err(hinted(
                cause,
                format!("after --, give only -{}, each with its value", PASSED_OPTIONS.join(", -")),
            ));
        }
    }
    Ok(())
}

pub struct Refresh<'a> {
    pub module: &'a RootModule,
    /// For `plan`, as `check_plan_options` allows them.
    pub options: Vec<String>,
    pub redactor: Redactor,
}

/// What a run printed.
#[derive(Default)]
struct Events {
    refreshed: BTreeSet<Address>,
    errors: Vec<String>,
}

impl Refresh<'_> {
    pub fn program(&self) -> String {
        let named = variable(PROGRAM_VARIABLE).filter(|_| self.module.program != Program::Terragrunt);
        named.unwrap_or(self.module.program.to_string())
    }

    /// Returns the plan's JSON, which holds secrets, and what that does not say. `progress` is told how many resources were read.
    pub fn run(&self, progress: &dyn Fn(usize)) -> Result<(Vec<u8>, OwnRefresh)> {
        let mut folder = PrivateFolder::new()?;
        let plan = folder.path().join("refresh.tfplan");
        let mut command = self.command();
        command.arg("plan").args(&self.options).args(OWN_OPTIONS).arg(format!("-out={}", plan.display()));
        let events = self.finish(
            command,
            &mut folder,
            |output| read_events(output, progress),
            |events| events.errors.join(" "),
        )?;
        let mut command = self.command();
        command.args(["show", "-json"]).arg(&plan);
        let read_all = |output: ChildStdout| {
            let mut json = Vec::new();
            output.take(MAX_FILE_BYTES + 1).read_to_end(&mut json).map(|_| json)
        };
        let json = self.finish(command, &mut folder, read_all, |_| String::new())?;
        Ok((json, OwnRefresh { refreshed: events.refreshed, base: self.base_of(&plan) }))
    }

    fn command(&self) -> Command {
        let mut command = Command::new(self.program());
        command.current_dir(&self.module.folder).env("TF_IN_AUTOMATION", "1").env("TF_INPUT", "0");
        if self.module.program == Program::Terragrunt {
            command.envs(FOR_TERRAGRUNT);
        }
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Runs the command to its end. If it fails, the error has what `errors_in` finds in its output, or else its standard error.
    fn finish<T: Default>(
        &self,
        mut command: Command,
        folder: &mut PrivateFolder,
        read: impl FnOnce(ChildStdout) -> std::io::Result<T>,
        errors_in: impl Fn(&T) -> String,
    ) -> Result<T> {
        let program = self.program();
        let mut child = command.spawn().map_err(|error| {
            hinted(
                format!("cannot run {program}: {error}"),
                format!("put it on the PATH, or name another program in {PROGRAM_VARIABLE}"),
            )
        })?;
        folder.is_used_by(Some(&child))?;
        let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
        let complaints =
            std::thread::spawn(move || stderr.and_then(|stderr| std::io::read_to_string(decoded(stderr)).ok()));
        let output = stdout.map(read).transpose();
        let status = child.wait()?;
        folder.is_used_by(None)?;
        let output = output?.unwrap_or_default();
        if status.success() {
            return Ok(output);
        }
        let mut message = errors_in(&output);
        if message.is_empty() {
            message = anstream::adapter::strip_str(&complaints.join().ok().flatten().unwrap_or(status.to_string()))
                .to_string();
        }
        self.redactor.mask_text(&mut message);
        let words = Vec::from_iter(message.split_whitespace().filter(|word| !["╷", "│", "╵"].contains(word))).join(" ");
        let cause = format!(
            "{program} could not read reality in {}: {}",
            self.module.folder.display(),
            shorten(&words, ERROR_CHARS)
        );
        Err(hinted(cause, next_step(&words, &program)))
    }

    /// The serial and lineage that the plan was made from. A plan that OpenTofu encrypts does not show them.
    fn base_of(&self, plan: &Path) -> Option<(u64, String)> {
        match EvidenceReader::new(self.redactor.blank()).read(File::open(plan).ok()?, |_| Ok(())).ok()? {
            FileContent::Pieces(mut pieces) => pieces.pop()?.base,
            _ => None,
        }
    }
}

fn read_events(output: impl Read, progress: &dyn Fn(usize)) -> std::io::Result<Events> {
    let mut events = Events::default();
    for line in BufReader::new(output).split(b'\n') {
        let event: Value = serde_json::from_slice(&line?).unwrap_or_default();
        if event.text_of("type") == Some("refresh_complete") {
            events
                .refreshed
                .extend(event.get("hook").and_then(|hook| Address::parse(hook.get("resource")?.text_of("addr")?)));
            progress(events.refreshed.len());
        }
        if let Some(diagnostic) =
            event.get("diagnostic").filter(|diagnostic| diagnostic.text_of("severity") == Some("error"))
        {
            let [summary, detail] = ["summary", "detail"].map(|part| diagnostic.text_of(part).unwrap_or_default());
            let error = if detail.is_empty() { format!("{summary}.") } else { format!("{summary}: {detail}") };
            if !events.errors.contains(&error) {
                events.errors.push(error);
            }
        }
    }
    Ok(events)
}

fn next_step(error: &str, program: &str) -> Text {
    let has = |signs: &[&str]| signs.iter().any(|sign| error.to_lowercase().contains(sign));
    if has(&["required variable"]) {
        "give the variables after --, as in `tfhist investigate --refresh -- -var-file=prod.tfvars`".into()
    } else if has(&[" init", "initialization", "not installed", "lock file"]) {
        text!(
            "run `{program} init` there first, or name the program that did in {variable}",
            program,
            variable = PROGRAM_VARIABLE
        )
    } else if is_refusal_of_access(error) || has(&["credential", "expired", "sso"]) {
        "renew the credentials that the provider uses, and run it again".into()
    } else {
        text!("mend that until `{program} plan` works there, and run it again", program)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_options_that_write_nothing_are_passed_on() {
        let check = |line: &str| check_plan_options(&Vec::from_iter(line.split(' ').map(str::to_owned))).is_ok();
        for line in ["-var-file=prod.tfvars", "-var a=b --target=x.y -compact-warnings", "-var -lock=true"] {
            assert!(check(line), "{line}");
        }
        for line in
            ["-lock=true", "-out plan", "-generate-config-out=a.tf", "apply", "-var", "--all", "-var=a=b -destroy"]
        {
            assert!(!check(line), "{line}");
        }
    }

    #[test]
    fn each_usual_error_has_its_own_next_step() {
        for (error, step) in [
            ("Backend initialization required, please run \"terraform init\"", "tofu init"),
            ("No value for required variable: The root module input variable \"env\" is not set", "-var-file"),
            ("api error ExpiredToken: The security token included in the request is expired", "renew"),
            ("Unsupported argument", "tofu plan"),
        ] {
            assert!(next_step(error, "tofu").to_string().contains(step), "{error}");
        }
    }
}
