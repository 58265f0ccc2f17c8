//! Search by meaning. A model turns each record into vectors, which are stored once in Postgres and
//! held in memory by every server. A search compares the query's vector with all that pass its filters.

mod bert;
mod download;
mod embedder;
mod model;
mod stale;

use std::sync::{Arc, RwLock, RwLockReadGuard};

use anyhow::Context;
use tokio::sync::watch;

pub use stale::forget_stale_vectors;

use crate::engine::settings::Settings;
use crate::protocol::Seq;
use model::Model;

/// By `seq`: each record's vectors, end to end. A record that has none yet has an empty place.
type Vectors = Vec<Box<[i8]>>;

pub struct Meaning {
    /// For the manifest.
    pub model_name: String,
    model: Arc<Model>,
    vectors: Arc<RwLock<Vectors>>,
    progress: watch::Sender<Progress>,
}

#[derive(Clone, Copy, Default)]
struct Progress {
    /// How far the word index had come when the records were last counted.
    seq: Seq,
    /// How many of its records had no vector.
    missing: usize,
}

impl Meaning {
    /// None unless the operator has asked for it.
    pub(super) async fn load(settings: &Settings) -> anyhow::Result<Option<Self>> {
        let semantic = &settings.semantic;
        if !semantic.is_on() {
            return Ok(None);
        }
        let folder = match &semantic.model {
            Some(folder) => folder.clone(),
            None => {
                download::ensure_model(semantic.hub.as_deref(), settings.data_dir.as_deref())
                    .await?
            }
        };
        let model_name =
            std::path::absolute(&folder)?.file_name().unwrap_or_default().to_string_lossy().into();
        let loading = move || {
            Model::load(&folder)
                .with_context(|| format!("cannot use the model in {}", folder.display()))
        };
        let model = Arc::new(tokio::task::spawn_blocking(loading).await??);
        Ok(Some(Self {
            model_name,
            model,
            vectors: Default::default(),
            progress: Default::default(),
        }))
    }

    /// How many entries of a log this long the model has yet to take.
    pub fn lag(&self, log: Seq) -> i64 {
        let Progress { seq, missing } = *self.progress.borrow();
        (log - seq).max(0) + missing as i64
    }

    /// Returns once every record through this one has its vectors.
    pub async fn reach(&self, seq: Seq) {
        let _ = self
            .progress
            .subscribe()
            .wait_for(|progress| progress.seq >= seq && progress.missing == 0)
            .await;
    }

    pub(super) fn can_read(&self, text: &str) -> bool {
        self.model.can_read(text)
    }

    /// In wider numbers, which the processor multiplies fastest.
    pub(super) fn of_query(&self, text: &str) -> anyhow::Result<Vec<i16>> {
        Ok(self.model.embed(text, 1)?.into_iter().map(i16::from).collect())
    }

    pub(super) fn closeness<'a>(&'a self, query: &'a [i16]) -> Closeness<'a> {
        let vectors = self.vectors.read().expect("no writer panics");
        Closeness { query, vectors, unit: self.model.scale().powi(2) }
    }
}

pub struct Closeness<'a> {
    query: &'a [i16],
    vectors: RwLockReadGuard<'a, Vectors>,
    /// The product of a vector with itself.
    unit: f32,
}

impl Closeness<'_> {
    /// The cosine of the record's closest passage, or 0 if it has no vector yet.
    pub fn to(&self, seq: Seq) -> f32 {
        let product = |passage: &[i8]| {
            passage.iter().zip(self.query).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum::<i32>()
        };
        let passages = self
            .vectors
            .get(seq as usize)
            .map_or(&[][..], |vectors| vectors)
            .chunks(self.query.len());
        passages.map(product).max().unwrap_or(0) as f32 / self.unit
    }
}
