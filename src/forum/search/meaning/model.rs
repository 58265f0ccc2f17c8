//! A sentence-transformers model, read from its folder: from a text to its vectors.

use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use serde_json::Value;
use tokenizers::{Tokenizer, TruncationParams};

use super::bert::Bert;
use crate::limits;
use crate::protocol::Id;

/// For a model that does not say how many tokens it was trained on.
const TOKENS_DEFAULT: usize = 256;

/// A unit vector's numbers are stored as bytes, with room for this many standard deviations.
const DEVIATIONS: f32 = 8.0;

pub struct Model {
    /// A hash of its files. Vectors can be compared only if they share it.
    pub id: Id,
    tokenizer: Tokenizer,
    bert: Bert,
    /// Whether the first token stands for the text. Otherwise the mean of all does.
    pools_first_token: bool,
}

impl Model {
    pub fn load(folder: &Path) -> anyhow::Result<Self> {
        let read = |name: &str| {
            std::fs::read(folder.join(name)).with_context(|| format!("cannot read its {name}"))
        };
        let json = |name: &str| {
            let bytes = read(name)?;
            let text = encoding_rs::UTF_8.decode(&bytes).0;
            serde_json::from_str::<Value>(&text).with_context(|| format!("its {name} is not JSON"))
        };
        let optional =
            |name: &str| if folder.join(name).exists() { json(name) } else { Ok(Value::Null) };

        let config = json("config.json")?;
        ensure!(
            config["model_type"] == "bert",
            "its model_type is {}, and only bert is known",
            config["model_type"]
        );
        let config =
            serde_json::from_value(config).context("its config.json is not a BERT model's")?;
        let weights = read("model.safetensors")?;
        ensure!(
            !weights.starts_with(b"version https://git-lfs"),
            "its model.safetensors is only a Git LFS pointer; run `git lfs pull` there"
        );
        let bert = Bert::load(config, &weights)?;

        let tokens = optional("sentence_bert_config.json")?["max_seq_length"].as_u64();
        let max_length = tokens
            .map_or(TOKENS_DEFAULT, |it| it as usize)
            .min(bert.config.max_position_embeddings);
        ensure!(max_length >= 8, "it reads only {max_length} tokens at a time");
        let pools_first_token =
            optional("1_Pooling/config.json")?["pooling_mode_cls_token"] == true;
        let vocabulary = json("tokenizer.json")?.to_string();
        let mut tokenizer: Tokenizer = vocabulary
            .parse()
            .map_err(|error| anyhow!("its tokenizer.json cannot be read: {error}"))?;
        // Passages overlap, so that a sentence at a border is whole in one of them.
        let passages =
            TruncationParams { max_length, stride: max_length / 8, ..Default::default() };
        tokenizer
            .with_padding(None)
            .with_truncation(Some(passages))
            .map_err(anyhow::Error::from_boxed)?;

        let manner = format!("{max_length} {pools_first_token}");
        let id = Id::of(&[&weights, vocabulary.as_bytes(), manner.as_bytes()]);
        let model = Self { id, tokenizer, bert, pools_first_token };
        model.embed("A trial, so that a fault shows at the start.", 1)?;
        Ok(model)
    }

    pub fn dimensions(&self) -> usize {
        self.bert.config.hidden_size
    }

    /// The length of a vector as it is stored.
    pub fn scale(&self) -> f32 {
        f32::from(i8::MAX) / DEVIATIONS * (self.dimensions() as f32).sqrt()
    }

    /// Whether it knows most of the text's characters. All texts that it does not know look alike to it.
    pub fn can_read(&self, text: &str) -> bool {
        let Ok(encoding) = self
            .tokenizer
            .encode_fast(&text[..text.floor_char_boundary(limits::PASSAGE_BYTES)], false)
        else {
            return false;
        };
        let unknown = ["[UNK]", "<unk>"].map(|token| self.tokenizer.token_to_id(token));
        encoding.get_ids().iter().filter(|&&id| unknown.contains(&Some(id))).count() * 3
            < encoding.len()
    }

    /// A vector for each of the text's first passages, end to end.
    pub fn embed(&self, text: &str, passages: usize) -> anyhow::Result<Vec<i8>> {
        let text = &text[..text.floor_char_boundary(passages * limits::PASSAGE_BYTES)];
        let encoding = self.tokenizer.encode_fast(text, true).map_err(anyhow::Error::from_boxed)?;
        let mut vectors = Vec::new();
        for passage in std::iter::once(&encoding).chain(encoding.get_overflowing()).take(passages) {
            let mut sum = vec![0.0; self.dimensions()];
            let states = if passage.is_empty() {
                Vec::new()
            } else {
                self.bert.encode(passage.get_ids())?
            };
            for token in
                states.chunks(sum.len()).take(if self.pools_first_token { 1 } else { usize::MAX })
            {
                sum.iter_mut().zip(token).for_each(|(sum, value)| *sum += value);
            }
            let factor = self.scale() / sum.iter().map(|value| value * value).sum::<f32>().sqrt();
            vectors.extend(sum.iter().map(|value| (value * factor).round() as i8));
        }
        Ok(vectors)
    }
}
