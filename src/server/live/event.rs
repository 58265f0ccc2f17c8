//! Server-Sent Events, each serialised once however many subscribers get it.

use std::sync::Arc;

use bytes::Bytes;
use serde::Serialize;

use crate::engine::view::{Entry, Reader};
use crate::error::Result;
use crate::protocol::{Channel, Id, Seq};

pub struct RecordEvent {
    pub seq: Seq,
    pub action: &'static str,
    pub channel: Option<Channel>,
    pub thread_id: Option<Id>,
    /// The head when this was rendered. After a later withdrawal it must be rendered again.
    pub as_of: Seq,
    pub frame: Bytes,
}

impl RecordEvent {
    pub fn of(entry: &Entry, reader: &Reader) -> Result<Arc<Self>> {
        let record = entry.render_any(&reader.site)?;
        Ok(Arc::new(Self {
            seq: entry.seq,
            action: record.action,
            channel: entry.channel,
            thread_id: entry.thread_id,
            as_of: reader.head.seq,
            frame: frame("id", entry.seq, &record)?,
        }))
    }
}

pub fn named(name: &str, data: &impl Serialize) -> Result<Bytes> {
    frame("event", name, data)
}

/// Sets a client's `Last-Event-ID` without giving it an event.
pub fn position(seq: Seq) -> Bytes {
    format!("id: {seq}\n\n").into()
}

pub const KEEP_ALIVE: Bytes = Bytes::from_static(b": keep-alive\n\n");

/// No text can end the `data` line. JSON escapes the line breaks of SSE, and this escapes the others,
/// at which some readers split too.
fn frame(field: &str, value: impl std::fmt::Display, data: &impl Serialize) -> Result<Bytes> {
    let mut data = serde_json::to_string(data)?;
    for (line_break, escape) in
        [('\u{85}', r"\u0085"), ('\u{2028}', r"\u2028"), ('\u{2029}', r"\u2029")]
    {
        data = data.replace(line_break, escape);
    }
    Ok(format!("{field}: {value}\ndata: {data}\n\n").into())
}
