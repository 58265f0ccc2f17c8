//! A statement whose parameters have names, for one that has too many to count.

use sqlx::postgres::PgArguments;
use sqlx::{Arguments, AssertSqlSafe, Encode, Postgres, Type};

use super::Db;
use crate::error::{Error, Result};

pub struct Statement {
    sql: String,
    arguments: PgArguments,
}

impl Statement {
    /// A parameter stands in it as `{name}`. Postgres refuses one that is left unbound.
    pub fn new(sql: &'static str) -> Self {
        Self { sql: sql.to_owned(), arguments: PgArguments::default() }
    }

    pub fn bind<'v>(
        mut self,
        name: &'static str,
        value: impl Encode<'v, Postgres> + Type<Postgres>,
    ) -> Result<Self> {
        self.arguments.add(value).map_err(|error| Error::Internal(anyhow::anyhow!(error)))?;
        self.sql = self.sql.replace(&format!("{{{name}}}"), &format!("${}", self.arguments.len()));
        Ok(self)
    }

    pub async fn execute(self, db: &mut Db) -> Result<()> {
        sqlx::query_with(AssertSqlSafe(self.sql), self.arguments).execute(db).await?;
        Ok(())
    }
}
