//! A compiled schema, with the formats that ours use.

use boon::{Compiler, Format, SchemaIndex, Schemas, ValidationError};
use serde_json::Value;

use super::HttpsUrl;
use crate::protocol::{PublicKey, Time};

const NAME: &str = "urn:nexo:schema";

pub struct Validator {
    schemas: Schemas,
    root: SchemaIndex,
}

macro_rules! text_format {
    ($name:expr, $accepts:expr) => {
        Format {
            name: $name,
            func: |value| {
                if value.as_str().is_none_or($accepts) { Ok(()) } else { Err($name.into()) }
            },
        }
    };
}

impl Validator {
    pub fn of(schema: &Value) -> Self {
        let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
        compiler.enable_format_assertions();
        compiler.register_format(text_format!("date-time", |text| text.parse::<Time>().is_ok()));
        compiler.register_format(text_format!(HttpsUrl::FORMAT, HttpsUrl::accepts));
        compiler.register_format(text_format!(PublicKey::FORMAT, |text| text
            .parse::<PublicKey>()
            .is_ok()));
        compiler.add_resource(NAME, schema.clone()).expect("a schema is JSON");
        Self {
            root: compiler.compile(NAME, &mut schemas).expect("a derived schema is valid"),
            schemas,
        }
    }

    pub fn validate<'a>(&'a self, value: &'a Value) -> Result<(), Box<ValidationError<'a, 'a>>> {
        self.schemas.validate(value, self.root).map_err(Box::new)
    }
}
