//! The bytes of sealed messages. `tests/e2e` holds them against another implementation.

use nexo::protocol::sealing::attachment::without_metadata;
use nexo::protocol::sealing::wire::{self, Meta};
use nexo::protocol::sealing::{Letter, MailboxKeys, Row, burn, from_base64};
use nexo::protocol::{SecretKey, Time};
use serde_json::Value;

#[test]
fn the_published_vectors_open() {
    let vectors: Value =
        serde_json::from_str(include_str!("../../docs/sealed-vectors.json")).unwrap();
    let key = |who: &str| {
        SecretKey::from_seed(
            &hex::decode(vectors[who]["seed"].as_str().unwrap()).unwrap().try_into().unwrap(),
        )
    };
    let (sender, recipient) = (key("sender"), key("recipient"));
    let (keys, recipient_id) = (MailboxKeys::of(&recipient), recipient.public_key().fingerprint());
    assert_eq!(vectors["recipient"]["metaAddress"], keys.address.to_string());
    assert_eq!(vectors["recipient"]["kemPub"], keys.kem.public_key().to_string());

    let (padded, _) =
        serde_json::from_value::<Row>(vectors["row"].clone()).unwrap().open(&keys, &[]).unwrap();
    let letter = Letter::read(&padded, recipient_id).unwrap();
    assert_eq!(vectors["wire"], *letter.wire);
    assert_eq!(Letter::write(&letter.wire, letter.sent_at, &sender, recipient_id).unwrap(), padded);
    assert!(Letter::read(&padded, sender.public_key().fingerprint()).is_none());
    assert_eq!(
        vectors["burn"]["text"],
        *burn::open(vectors["burn"]["link"].as_str().unwrap()).unwrap().1
    );
}

#[test]
fn a_letter_takes_the_smallest_bucket_that_holds_it() {
    let key = SecretKey::generate();
    let keys = MailboxKeys::of(&key);
    let row_bytes = |wire_bytes| {
        let padded = Letter::write(
            &"x".repeat(wire_bytes),
            Time::from_millis(0),
            &key,
            key.public_key().fingerprint(),
        )?;
        Some(from_base64(&Row::seal(&padded, &keys.address, &keys.kem.public_key())?.ct)?.len())
    };
    assert_eq!(
        [406, 407, 1942, 1943, 8086, 8087].map(row_bytes),
        [Some(1648), Some(3184), Some(3184), Some(9328), Some(9328), None]
    );
}

#[test]
fn the_separator_can_stand_in_meta_and_text_and_odd_keys_are_ignored() {
    let written = wire::write(&Meta { cid: Some("a␞b".into()), ..Meta::default() }, "c␞d");
    assert_eq!(written.matches('␞').count(), 4);
    let (meta, text) = wire::read(&written).unwrap();
    assert_eq!((meta.cid.unwrap(), text), ("a␞b".to_owned(), "c␞d"));

    let (meta, text) =
        wire::read(r#"␞nf2␞{"c":"␞","d":"soon","g":7,"later":{"x":[]}}␞Hello"#).unwrap();
    assert!(
        meta.cid.is_some() && meta.lifetime_ms.is_none() && meta.group.is_none() && text == "Hello"
    );
    assert!(
        ["", "Hello", "␞nf2␞{␞", "␞nf2␞{}", "␞nf3␞{}␞"]
            .into_iter()
            .all(|damaged| wire::read(damaged).is_none())
    );
}

#[test]
fn an_image_loses_its_metadata_and_nothing_else() {
    let plain = without_metadata(include_bytes!("../../docs/home.png")[..].into());
    let mut tagged = img_parts::png::Png::from_bytes(plain.clone()).unwrap();
    tagged.chunks_mut().insert(1, img_parts::png::PngChunk::new(*b"tEXt", "Author\0Iara".into()));
    assert_eq!(without_metadata(tagged.encoder().bytes()), plain);
    assert_eq!(without_metadata("Not an image.".into()), "Not an image.");
}
