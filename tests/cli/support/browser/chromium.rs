//! Headless Chromium, driven over its debugging pipe.

use std::io::BufRead;

use super::driver::{Driver, HEIGHT};
use super::process::Process;
use crate::support::{Json, Sandbox, Value, json};

/// Chromium reads descriptor 3 and writes 4. Its own sandbox does not start for root, which it is in its namespace.
const SCRIPT: &str = "exec chromium --headless --no-sandbox --disable-gpu --disable-quic --no-first-run \
                      --disable-background-networking --disable-component-update --disable-sync \
                      --remote-debugging-pipe --user-data-dir=\"$(mktemp -d)\" 3<&0 4>&1 </dev/null >/dev/null";

pub struct Chromium {
    process: Process,
    session: Option<Value>,
    calls: u64,
    events: Vec<Value>,
}

impl Chromium {
    pub fn start(sandbox: &Sandbox) -> Self {
        let process = Process::start(sandbox, "chromium", SCRIPT, |output| {
            serde_json::from_slice(&output.split(0).next()?.ok()?).ok()
        });
        let mut browser = Self { process, session: None, calls: 0, events: Vec::new() };
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attached = browser.call("Target.attachToTarget", json!({"targetId": tab["targetId"], "flatten": true}));
        browser.session = Some(attached["sessionId"].clone());
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser
    }

    pub fn without_scripts(mut self) -> Self {
        self.call("Emulation.setScriptExecutionDisabled", json!({"value": true}));
        self
    }

    /// Asserts that the page loaded nothing and logged nothing. A breach of the Content-Security-Policy is logged too.
    pub fn assert_quiet(&self) {
        let of = |method: &'static str| self.events.iter().filter(move |event| event["method"] == method);
        for method in
            ["Log.entryAdded", "Runtime.consoleAPICalled", "Runtime.exceptionThrown", "Page.javascriptDialogOpening"]
        {
            assert_eq!(of(method).next(), None);
        }
        let requests: Vec<_> =
            of("Network.requestWillBeSent").map(|event| event["params"]["request"].text("url")).collect();
        assert!(matches!(requests[..], [page] if page.ends_with("/report.html")), "{requests:?}");
    }

    fn send(&mut self, method: &str, params: Value) {
        self.calls += 1;
        let mut request = json!({"id": self.calls, "method": method, "params": params});
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        self.process.send(&format!("{request}\0"));
    }

    fn wait_for(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            let message = self.process.receive();
            if is_wanted(&message) {
                return message;
            }
            self.events.push(message);
        }
    }

    fn try_call(&mut self, method: &str, params: Value) -> Result<Value, String> {
        self.send(method, params);
        let id = self.calls;
        let mut answer = self.wait_for(|message| message["id"] == id);
        if answer["error"].is_null() { Ok(answer["result"].take()) } else { Err(answer.to_string()) }
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.try_call(method, params).unwrap()
    }
}

impl Driver for Chromium {
    fn resize(&mut self, width: u32) {
        let screen = json!({"width": width, "height": HEIGHT, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", screen);
    }

    fn navigate(&mut self, url: &str) {
        self.send("Page.navigate", json!({"url": url}));
        self.wait_for(|message| message["method"] == "Page.loadEventFired");
    }

    fn run(&mut self, body: &str) -> Result<Value, String> {
        let expression = format!("(() => {{ {body} }})()");
        let mut answer = self.try_call("Runtime.evaluate", json!({"expression": expression, "returnByValue": true}))?;
        if answer["exceptionDetails"].is_null() {
            Ok(answer["result"]["value"].take())
        } else {
            Err(answer.to_string())
        }
    }

    fn click(&mut self, x: i64, y: i64) {
        for kind in ["mousePressed", "mouseReleased"] {
            self.call(
                "Input.dispatchMouseEvent",
                json!({"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1}),
            );
        }
    }

    fn turn_wheel(&mut self, pixels: i64) {
        let turn = json!({"type": "mouseWheel", "x": 100, "y": 400, "deltaX": 0, "deltaY": pixels});
        self.call("Input.dispatchMouseEvent", turn);
    }

    fn press_shift_tab(&mut self) {
        const SHIFT: u8 = 8;
        for kind in ["keyDown", "keyUp"] {
            let key = json!({"type": kind, "key": "Tab", "windowsVirtualKeyCode": 9, "modifiers": SHIFT});
            self.call("Input.dispatchKeyEvent", key);
        }
    }

    fn press_enter(&mut self) {
        for kind in ["keyDown", "keyUp"] {
            self.call("Input.dispatchKeyEvent", json!({"type": kind, "key": "Enter", "windowsVirtualKeyCode": 13}));
        }
    }
}
