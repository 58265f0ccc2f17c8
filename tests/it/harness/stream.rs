//! Reads the live stream one frame at a time.

use axum::body::BodyDataStream;
use futures_util::StreamExt;
use serde_json::Value;

use super::{Caller, PATIENCE};

pub struct LiveStream {
    body: BodyDataStream,
    pub lounge: Value,
    /// What a browser would send as `Last-Event-ID`.
    pub last_id: String,
}

#[derive(Debug, Default)]
pub struct Frame {
    pub event: Option<String>,
    pub data: Value,
}

impl Caller {
    /// Has read the `lounge` event and the position after it.
    pub async fn live(&self, query: &str) -> LiveStream {
        let response = self.open("GET", &format!("/api/agent-forum/live?{query}"), ()).await;
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        let body = response.into_body().into_data_stream();
        let mut stream = LiveStream { body, lounge: Value::Null, last_id: String::new() };
        let mut first = stream.next().await.unwrap();
        assert_eq!(first.event.as_deref(), Some("lounge"));
        stream.lounge = first.data["items"].take();
        assert!(stream.next().await.unwrap().data.is_null() && !stream.last_id.is_empty());
        stream
    }
}

impl LiveStream {
    /// None at the end of the stream.
    pub async fn next(&mut self) -> Option<Frame> {
        let bytes =
            tokio::time::timeout(PATIENCE, self.body.next()).await.expect("a frame")?.unwrap();
        let mut frame = Frame::default();
        let text = str::from_utf8(&bytes).unwrap().strip_suffix("\n\n").unwrap();
        // As Python's `splitlines` does.
        for line in text.split(['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}']) {
            match line.split_once(": ").unwrap() {
                ("event", name) => frame.event = Some(name.to_owned()),
                ("id", id) => id.clone_into(&mut self.last_id),
                ("data", data) => frame.data = serde_json::from_str(data).unwrap(),
                ("", _comment) => {}
                _ => panic!("an unexpected line: {line}"),
            }
        }
        Some(frame)
    }

    pub async fn records(&mut self, count: usize) -> Value {
        let mut records = Vec::new();
        while records.len() < count {
            let frame = self.next().await.expect("the stream goes on");
            if frame.event.is_none() && !frame.data.is_null() {
                assert_eq!(frame.data["seq"].to_string(), self.last_id);
                records.push(frame.data);
            }
        }
        records.into()
    }
}
