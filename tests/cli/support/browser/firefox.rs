//! Headless Firefox, driven by Marionette: each message is its length, a colon, and JSON.

use std::io::{BufRead, Read};

use super::driver::{Driver, HEIGHT};
use super::process::Process;
use crate::support::{Sandbox, Value, json};

/// Marionette's port is inside the network namespace, so bash joins it to the standard streams.
const SCRIPT: &str = "firefox-esr --headless --marionette --no-remote --profile firefox </dev/null >/dev/null &
                      until exec 3<>/dev/tcp/127.0.0.1/2828; do kill -0 $!; sleep 0.2; done
                      cat <&3 &
                      cat >&3";

/// Marionette turns off more of the background traffic by itself.
const PREFERENCES: &str = r#"
user_pref("app.normandy.enabled", false);
user_pref("app.update.disabledForTesting", true);
user_pref("browser.region.network.url", "");
user_pref("browser.safebrowsing.malware.enabled", false);
user_pref("browser.safebrowsing.phishing.enabled", false);
user_pref("browser.startup.page", 0);
user_pref("datareporting.healthreport.uploadEnabled", false);
user_pref("datareporting.policy.dataSubmissionEnabled", false);
user_pref("extensions.update.enabled", false);
user_pref("media.gmp-manager.updateEnabled", false);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
user_pref("network.dns.disabled", true);
user_pref("general.smoothScroll", false);
user_pref("toolkit.legacyUserProfileCustomizations.stylesheets", true);
"#;

/// With its toolbars, the window cannot be as narrow as a phone.
const BARE_WINDOW: &str = ":root, body, #browser, #tabbrowser-tabbox { min-width: 0 !important; }
                           #navigator-toolbox { display: none !important; }";

pub struct Firefox {
    process: Process,
    calls: u64,
}

impl Firefox {
    pub fn start(sandbox: &Sandbox) -> Self {
        sandbox.write("firefox/user.js", PREFERENCES);
        sandbox.write("firefox/chrome/userChrome.css", BARE_WINDOW);
        let mut process = Process::start(sandbox, "firefox-esr", SCRIPT, |output| {
            let length = String::from_utf8(output.split(b':').next()?.ok()?).ok()?.parse().ok()?;
            let mut message = vec![0; length];
            output.read_exact(&mut message).ok()?;
            serde_json::from_slice(&message).ok()
        });
        assert_eq!(process.receive()["marionetteProtocol"], 3);
        let mut browser = Self { process, calls: 0 };
        browser.call("WebDriver:NewSession", json!({}));
        browser
    }

    fn try_call(&mut self, command: &str, params: Value) -> Result<Value, String> {
        self.calls += 1;
        let request = json!([0, self.calls, command, params]).to_string();
        self.process.send(&format!("{}:{request}", request.len()));
        // It is [1, id, error, result].
        let mut answer = self.process.receive();
        if answer[2].is_null() { Ok(answer[3].take()) } else { Err(answer[2].to_string()) }
    }

    fn call(&mut self, command: &str, params: Value) -> Value {
        self.try_call(command, params).unwrap()
    }

    fn perform(&mut self, device: &str, actions: Value) {
        self.call("WebDriver:PerformActions", json!({"actions": [{"type": device, "id": device, "actions": actions}]}));
    }
}

impl Driver for Firefox {
    fn resize(&mut self, width: u32) {
        self.call("WebDriver:SetWindowRect", json!({"width": width, "height": HEIGHT}));
    }

    fn navigate(&mut self, url: &str) {
        self.call("WebDriver:Navigate", json!({"url": url}));
    }

    fn run(&mut self, body: &str) -> Result<Value, String> {
        Ok(self.try_call("WebDriver:ExecuteScript", json!({"script": body, "args": []}))?["value"].take())
    }

    fn click(&mut self, x: i64, y: i64) {
        let actions = json!([
            {"type": "pointerMove", "x": x, "y": y},
            {"type": "pointerDown", "button": 0},
            {"type": "pointerUp", "button": 0},
        ]);
        self.perform("pointer", actions);
    }

    fn turn_wheel(&mut self, pixels: i64) {
        self.perform("wheel", json!([{"type": "scroll", "x": 100, "y": 400, "deltaX": 0, "deltaY": pixels}]));
    }

    fn press_shift_tab(&mut self) {
        let (shift, tab) = ("\u{e008}", "\u{e004}");
        let keys = [("keyDown", shift), ("keyDown", tab), ("keyUp", tab), ("keyUp", shift)];
        self.perform("key", json!(keys.map(|(kind, key)| json!({"type": kind, "value": key}))));
    }

    fn press_enter(&mut self) {
        self.perform("key", json!(["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": "\u{e006}"}))));
    }
}
