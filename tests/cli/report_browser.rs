//! The HTML report in headless Chromium, driven over its debugging pipe.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use crate::report::report;
use crate::report_text::hostile;
use crate::support::*;

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --remote-debugging-pipe";
const PATIENCE: Duration = Duration::from_secs(60);
const SHOWN_ENTRIES: &str = "[...document.querySelectorAll('.entry')].filter(entry => entry.checkVisibility()).length";

struct Browser {
    process: Child,
    messages: Receiver<Value>,
    session: Option<Value>,
    calls: u64,
    events: Vec<Value>,
    url: String,
}

impl Browser {
    /// With a blank tab, which `load` turns to the sandbox's report.
    fn start(sandbox: &Sandbox) -> Self {
        report(sandbox, "html", "");
        // Chromium reads descriptor 3 and writes 4, which only a shell can set up without unsafe code.
        let script = format!(
            r#"[ "$(id -u)" = 0 ] && as_root=--no-sandbox
               exec chromium {FLAGS} $as_root --user-data-dir="$PWD/profile" 3<&0 4>&1 </dev/null >/dev/null"#
        );
        let mut command = sandbox.program("/bin/sh");
        command.args(["-c", &script]).env("PATH", std::env::var_os("PATH").unwrap());
        let mut process = command.stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let (replies, (sender, messages)) = (BufReader::new(process.stdout.take().unwrap()), channel());
        std::thread::spawn(move || {
            replies
                .split(0)
                .map_while(Result::ok)
                .try_for_each(|text| sender.send(serde_json::from_slice(&text).ok()?).ok())
        });
        let url = format!("file://{}", sandbox.path("report.html").display());
        let mut browser = Self { process, messages, session: None, calls: 0, events: Vec::new(), url };
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attached = browser.call("Target.attachToTarget", json!({"targetId": tab["targetId"], "flatten": true}));
        browser.session = Some(attached["sessionId"].clone());
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser
    }

    fn send(&mut self, method: &str, params: Value) {
        self.calls += 1;
        let mut request = json!({"id": self.calls, "method": method, "params": params});
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        // If Chromium is gone, `wait_for` says so.
        let _ = self.process.stdin.as_ref().unwrap().write_all(format!("{request}\0").as_bytes());
    }

    fn wait_for(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            let message = self.messages.recv_timeout(PATIENCE);
            let message = message.expect("`chromium` is missing or does not answer; .ci/run installs it");
            assert!(message["error"].is_null(), "{message}");
            if is_wanted(&message) {
                return message;
            }
            self.events.push(message);
        }
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.send(method, params);
        let id = self.calls;
        self.wait_for(|message| message["id"] == id)["result"].take()
    }

    fn load(&mut self, width: u32) {
        let screen = json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", screen);
        self.send("Page.navigate", json!({"url": self.url}));
        self.wait_for(|message| message["method"] == "Page.loadEventFired");
    }

    #[track_caller]
    fn evaluate(&mut self, expression: &str) -> Value {
        let mut answer = self.call("Runtime.evaluate", json!({"expression": expression, "returnByValue": true}));
        assert!(answer["exceptionDetails"].is_null(), "{answer}");
        answer["result"]["value"].take()
    }

    /// Returns how many versions the ledger then shows.
    fn filter(&mut self, field: &str, value: &str) -> Value {
        self.evaluate(&format!(
            "{{ const field = document.querySelector('[name={field}]'); field.value = {};
                field.dispatchEvent(new Event('input', {{bubbles: true}})); }} {SHOWN_ENTRIES}",
            json!(value)
        ))
    }

    /// With the mouse, so that whatever covers the element gets the click. Returns the text of where it led.
    fn follow(&mut self, selector: &str) -> String {
        let middle = self.evaluate(&format!(
            "{{ const element = document.querySelector('{selector}'); element.scrollIntoView({{block: 'center'}});
                const box = element.getBoundingClientRect(); [box.x + box.width / 2, box.y + box.height / 2] }}"
        ));
        for kind in ["mousePressed", "mouseReleased"] {
            let click = json!({"type": kind, "x": middle[0], "y": middle[1], "button": "left", "clickCount": 1});
            self.call("Input.dispatchMouseEvent", click);
        }
        let is_in_view = "{ const box = document.querySelector(':target').getBoundingClientRect();
                            box.height > 0 && box.top >= 0 && box.top < innerHeight }";
        assert_eq!(self.evaluate(is_in_view), true, "{selector}");
        self.evaluate("document.querySelector(':target').innerText").as_str().unwrap().to_owned()
    }

    /// A breach of the Content-Security-Policy is a log entry too.
    fn assert_quiet(&self) {
        let of = |method: &'static str| self.events.iter().filter(move |event| event["method"] == method);
        for method in
            ["Log.entryAdded", "Runtime.consoleAPICalled", "Runtime.exceptionThrown", "Page.javascriptDialogOpening"]
        {
            assert_eq!(of(method).next(), None);
        }
        let requests: Vec<_> =
            of("Network.requestWillBeSent").map(|event| event["params"]["request"].text("url")).collect();
        assert_eq!(requests, [&self.url]);
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        self.session = None;
        self.send("Browser.close", json!({}));
        while self.messages.recv_timeout(PATIENCE).is_ok() {}
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
#[ignore = "needs Chromium"]
fn the_ledger_filters_and_the_timeline_links() {
    let sandbox = Recording::named("eks-failed-upgrade").with_evidence();
    let mut browser = Browser::start(&sandbox);
    browser.load(1200);
    assert_eq!(browser.evaluate(SHOWN_ENTRIES), 10);
    assert_eq!(browser.filter("text", "LOG_GROUP retention"), 2);
    assert_eq!(browser.filter("text", ""), 10);
    assert_eq!(browser.filter("kind", "create"), 1);
    assert_eq!(browser.filter("actor", "by priya@priya-laptop"), 0);
    assert_eq!(browser.filter("kind", "update"), 1);
    assert!(browser.follow(".timeline .sure").contains("the state said \"1.26\""));
    assert!(
        browser.follow(".timeline .version").contains("serial 1\n"),
        "a link clears the filter that hid its target"
    );
    browser.assert_quiet();
}

#[test]
#[ignore = "needs Chromium"]
fn it_reads_on_a_phone_with_scripts_off() {
    let sandbox = Recording::named("state-surgery").with_evidence();
    let mut browser = Browser::start(&sandbox);
    browser.call("Emulation.setScriptExecutionDisabled", json!({"value": true}));
    browser.load(360);
    assert_eq!(browser.evaluate(SHOWN_ENTRIES), sandbox.json("log").list("versions").len());
    assert_eq!(browser.evaluate("document.querySelector('#filters').checkVisibility()"), false);
    assert_eq!(browser.evaluate("document.documentElement.scrollWidth <= innerWidth"), true);
    assert!(browser.follow(".timeline .sure").contains("Partial apply"));
    browser.assert_quiet();
}

#[test]
#[ignore = "needs Chromium"]
fn hostile_values_are_shown_as_text() {
    let sandbox = hostile();
    let mut browser = Browser::start(&sandbox);
    browser.load(1200);
    assert_eq!(browser.evaluate("document.body.innerText.includes('<script>alert(1)</script>')"), true);
    let actor = browser.evaluate("document.querySelector('[name=actor]').options[1].value");
    assert_eq!(browser.filter("actor", actor.as_str().unwrap()), 2);
    browser.assert_quiet();
}
