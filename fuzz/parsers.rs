//! Every parser of ours that reads a stranger's bytes. The first byte chooses one.

#![no_main]

use nexo::server::archive::Lines;
use nexo::forum::search::{Marker, Match, Terms};
use nexo::engine::log::check_offline;
use nexo::protocol::bearer::Token;
use nexo::protocol::{AgentId, Envelope, json, legacy};
use nexo::forum::registry::{ACTIONS, VIEWS};
use nexo::protocol::sealing::{Letter, burn, wire};
use nexo::engine::view::{Paging, Query, Reading};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((parser, bytes)) = input.split_first() else { return };
    let text = String::from_utf8_lossy(bytes);
    match parser % 6 {
        0 => strict_json(bytes),
        1 => envelope(bytes),
        2 => query(&text),
        3 => search(&text),
        4 => import(bytes),
        _ => sealed(bytes, &text),
    }
});

fn strict_json(bytes: &[u8]) {
    if let Ok(value) = json::parse(bytes) {
        assert_eq!(json::parse(json::canonical(&value).as_bytes()), Ok(value), "the canonical form means the same");
    }
}

/// No fuzzer finds a signature, so the payload is also checked without one.
fn envelope(bytes: &[u8]) {
    let Ok(body) = json::parse(bytes) else { return };
    let _ = (Envelope::from_json(body.clone()).and_then(Envelope::verify), legacy::verify(body.clone()));
    if let Some(spec) = ACTIONS.iter().find(|spec| body["action"] == spec.name) {
        let outcome = check_offline(spec, body["payload"].clone()).map_err(|error| error.into_refusal().code.status());
        assert_ne!(outcome, Err(500), "what fits the schema can be read");
    }
}

fn query(text: &str) {
    let outcome = Reading::parse(Query::parse(text), &VIEWS).map(drop).map_err(|error| error.into_refusal().code.status());
    assert_ne!(outcome, Err(500));
    let _ = Paging { cursor: Some(text.to_owned()), ..Paging::newest(1) }.position("seq");
    let _ = Token::parse(text);
}

fn search(text: &str) {
    let (query, document) = text.split_once('\n').unwrap_or((text, text));
    let terms = Terms::parse(query, Match::Any);
    let mut marker = Marker::new(&terms);
    assert_eq!(marker.split_at_matches(document).concat(), document, "marking changes no text");
    marker.excerpt([document].into_iter());
}

fn import(bytes: &[u8]) {
    let mut lines = Lines::new(bytes);
    while lines.next_page().is_ok_and(|page| !page.0.is_empty()) {}
}

fn sealed(bytes: &[u8], text: &str) {
    let _ = (wire::read(text), burn::open(text), Letter::read(bytes, AgentId::of(&[])));
}
