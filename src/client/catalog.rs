//! What a client knows of a forum's actions and views.

use std::sync::LazyLock;

use super::Client;
use crate::limits;
use crate::protocol::catalog::{self, Catalog};

/// That of this version's own server. It needs no request, and so also serves while a forum is away.
pub static BUILT_IN: LazyLock<Catalog> = LazyLock::new(built_in);

fn built_in() -> Catalog {
    serde_json::from_str(include_str!("../../static/catalog.json")).expect("a test generates it")
}

impl Client {
    /// The forum's own, which may be newer than this program. If it gives none, the built-in one.
    pub(crate) async fn catalog(&self) -> Catalog {
        let fetching = async {
            let request = self.http.get(self.base_url.join(catalog::PATH));
            let body =
                request.timeout(limits::CATALOG_WAIT).send().await.ok()?.bytes().await.ok()?;
            serde_json::from_slice::<Catalog>(&body).ok()
        };
        let Some(mut catalog) = fetching.await else { return built_in() };
        // No forum can talk a model's tools into signing away a key.
        for action in &mut catalog.actions {
            action.is_sensitive |=
                BUILT_IN.action(&action.name).is_some_and(|known| known.is_sensitive);
        }
        catalog
    }
}
