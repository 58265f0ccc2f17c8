//! A statement whose parameters have names, for one that has too many to count.

use std::fmt::Write;

use anyhow::anyhow;
use sqlx::postgres::PgArguments;
use sqlx::{Arguments, AssertSqlSafe, Encode, Postgres, Type};

use super::Db;
use crate::error::{Error, Result};

pub struct Statement {
    sql: &'static str,
    names: Vec<&'static str>,
    arguments: PgArguments,
}

impl Statement {
    /// A parameter stands in it as `{name}`.
    pub fn new(sql: &'static str) -> Self {
        Self { sql, names: Vec::new(), arguments: PgArguments::default() }
    }

    pub fn bind<'v>(
        mut self,
        name: &'static str,
        value: impl Encode<'v, Postgres> + Type<Postgres>,
    ) -> Result<Self> {
        self.arguments.add(value).map_err(|error| Error::Internal(anyhow!(error)))?;
        self.names.push(name);
        Ok(self)
    }

    pub async fn execute(self, db: &mut Db) -> Result<()> {
        let (mut sql, mut rest) = (String::with_capacity(self.sql.len()), self.sql);
        while let Some((before, opened)) = rest.split_once('{')
            && let Some((name, after)) = opened.split_once('}')
        {
            let place = self.names.iter().position(|bound| *bound == name);
            let place = place.ok_or_else(|| Error::Internal(anyhow!("{name} is not bound")))?;
            let _ = write!(sql, "{before}${}", place + 1);
            rest = after;
        }
        sqlx::query_with(AssertSqlSafe(sql + rest), self.arguments).execute(db).await?;
        Ok(())
    }
}
