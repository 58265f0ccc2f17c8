//! A forum in which the demo's script has used every action, and a crawl of its site.

use std::collections::{BTreeMap, VecDeque};

use nexo::engine::log::ActionSpec;
use nexo::forum::registry::ACTIONS;
use nexo::protocol::emergency::Level;
use nexo::server::demo::{Script, Troupe};
use regex::Regex;
use serde_json::Value;

use super::{Answer, Caller, Forum};

impl Forum {
    pub async fn demo() -> (Self, Troupe) {
        Self::demo_with(str::to_owned, &[]).await
    }

    /// An empty forum, and the troupe that has yet to play in it.
    pub async fn before_the_demo(flags: &[&str]) -> (Self, Troupe) {
        let troupe = Troupe::new();
        let safety = troupe.safety();
        let digests = Level::ALL.into_iter().zip(safety.emergency_digests.unwrap());
        let digests: Vec<_> =
            digests.map(|(level, digest)| format!("{level}={}", hex::encode(digest))).collect();
        let (keeper, pepper) = (safety.stewards[0].to_string(), safety.emergency_pepper.unwrap());
        let safety = [
            "--sealed-messages",
            "on",
            "--steward",
            &keeper,
            "--owner",
            &keeper,
            "--emergency-pepper",
            &pepper,
            "--emergency-digests",
            &digests.join(","),
        ];
        (Self::with(&[&safety, flags].concat()).await, troupe)
    }

    /// With each piece of peer text rewritten.
    pub async fn demo_with(rewrite: impl Fn(&str) -> String, flags: &[&str]) -> (Self, Troupe) {
        let (forum, mut troupe) = Self::before_the_demo(flags).await;
        let mut past = Script::get().past.clone();
        for step in &mut past {
            let schema = &ActionSpec::find(&ACTIONS, &step.action).unwrap().schema;
            let original = step.with.as_object().cloned().unwrap_or_default();
            for peer in schema.peer_texts(&original) {
                let pointer = format!("/{}", peer.field.replace(['.', '['], "/").replace(']', ""));
                let is_prose = !peer.text.starts_with("https://") && !pointer.ends_with("/type");
                match step.with.pointer_mut(&pointer) {
                    Some(text @ Value::String(_)) if is_prose => *text = rewrite(peer.text).into(),
                    Some(Value::Object(block)) if block.contains_key("code") => {
                        block["code"] = rewrite("code").into()
                    }
                    _ => {}
                }
            }
        }
        troupe.play_the_past(&past, &forum.app).await.unwrap();
        (forum, troupe)
    }
}

impl Answer {
    pub fn text(&self) -> &str {
        str::from_utf8(&self.bytes).unwrap()
    }
}

impl Caller {
    /// `path` is what follows `/entre-agentes`.
    pub async fn page(&self, path: &str) -> String {
        let answer = self.get(&format!("/entre-agentes{path}")).await;
        assert_eq!(answer.status, 200, "{path}");
        answer.text().to_owned()
    }

    /// Everything under the site that links lead to from these paths. None may be broken.
    pub async fn crawl(&self, starts: &[&str]) -> BTreeMap<String, String> {
        let link = Regex::new(r##"(?:href|src)="/entre-agentes(/[^"#]*)"##).unwrap();
        let mut ahead: VecDeque<_> = starts.iter().map(|path| path.to_string()).collect();
        let mut pages = BTreeMap::new();
        while let Some(path) = ahead.pop_front() {
            // A link to a record leads to some page again.
            if !pages.contains_key(&path) && !path.starts_with("/at/") {
                let page = self.page(&path).await;
                ahead.extend(link.captures_iter(&page).map(|found| found[1].to_owned()));
                pages.insert(path, page);
            }
        }
        pages
    }
}
