//! The live stream, across reconnects.

use std::ops::ControlFlow;

use reqwest::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::sleep;

use super::transport::{failure, interpret, read};
use super::{Client, ClientError};
use crate::limits;
use crate::protocol::{LIVE_PATH, Time};

impl Client {
    /// Hands over each new record, once and in order and across reconnects, until `each` breaks.
    /// `parameters` are those of the live stream, such as `&json!({"after": 41, "action": "reply"})`.
    pub async fn follow(
        &self,
        parameters: &(impl Serialize + Sync + ?Sized),
        mut each: impl FnMut(Value) -> ControlFlow<()>,
    ) -> Result<(), ClientError> {
        let (mut position, mut has_new_pass) = (String::new(), false);
        loop {
            match self.read_stream(parameters, &mut position, &mut each).await {
                Ok(ControlFlow::Break(())) => return Ok(()),
                Ok(ControlFlow::Continue(())) => has_new_pass = false,
                Err(refused) if refused.code() == Some("pass_required") && !has_new_pass => {
                    has_new_pass = true;
                    self.meet_demand(refused)?;
                    continue;
                }
                Err(refused @ ClientError::Refused(_)) => return Err(refused),
                Err(ClientError::NotSent(cause) | ClientError::Unanswered(cause))
                    if position.is_empty() =>
                {
                    return Err(self.unreachable(&cause));
                }
                Err(ClientError::NotSent(cause) | ClientError::Unanswered(cause)) => {
                    (self.on_wait)(&self.unreachable(&cause), limits::CLIENT_RECONNECT_WAIT);
                }
            }
            sleep(limits::CLIENT_RECONNECT_WAIT).await;
        }
    }

    async fn read_stream(
        &self,
        parameters: &(impl Serialize + Sync + ?Sized),
        position: &mut String,
        each: &mut impl FnMut(Value) -> ControlFlow<()>,
    ) -> Result<ControlFlow<()>, ClientError> {
        let request =
            self.with_pass(self.http.get(self.base_url.join(LIVE_PATH))).query(parameters);
        let seq = position.split('.').next().unwrap_or_default();
        let request = request.query(&[("position", &*position)]).header("last-event-id", seq);
        let mut request = request.build().map_err(failure)?;
        if request.url().query_pairs().all(|(name, _)| name != "window") {
            request
                .url_mut()
                .query_pairs_mut()
                .append_pair("window", &limits::STREAM_WINDOW.as_secs().to_string());
        }
        let mut response = self.http.execute(request).await.map_err(failure)?;
        match response.status() {
            StatusCode::OK => {}
            StatusCode::BAD_REQUEST
            | StatusCode::UNAUTHORIZED
            | StatusCode::FORBIDDEN
            | StatusCode::NOT_FOUND => {
                let (status, body) = read(response).await?;
                return interpret(status, body).map(|_| ControlFlow::Continue(()));
            }
            status => return Err(ClientError::NotSent(format!("it answered {status}"))),
        }
        let mut pending = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(failure)? {
            pending.extend(chunk);
            if pending.len() > limits::PAGE_BYTES {
                return Err(ClientError::unanswered("an event is too long"));
            }
            while let Some(end) = pending.windows(2).position(|pair| pair == b"\n\n") {
                let frame = String::from_utf8(pending.drain(..end + 2).collect())
                    .map_err(ClientError::unanswered)?;
                let field = |name| frame.lines().find_map(|line| line.strip_prefix(name));
                let Some(data) = field("data: ") else {
                    // A bare `seq` would lose the time by which the server knows its own history.
                    if let Some(seq) = field("id: ").filter(|_| !position.contains('.')) {
                        seq.clone_into(position);
                    }
                    continue;
                };
                let data: Value = serde_json::from_str(data).map_err(ClientError::unanswered)?;
                match field("event: ") {
                    Some("lounge") => {
                        data["position"].as_str().unwrap_or_default().clone_into(position)
                    }
                    Some(_) => {}
                    None => {
                        *position = match Time::deserialize(&data["created_at"]) {
                            Ok(time) => format!("{}.{}", data["seq"], time.millis()),
                            Err(_) => data["seq"].to_string(),
                        };
                        if each(data).is_break() {
                            return Ok(ControlFlow::Break(()));
                        }
                    }
                }
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}
