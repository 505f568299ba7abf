//! A Blender release series, such as 4.5. Files keep their layout within one.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Series(pub u16, pub u16);

impl Series {
    pub const OLDEST_SUPPORTED: Self = Self(4, 2);

    /// The bytes of a data-block's name that Blender keeps.
    pub fn name_limit(self) -> usize {
        if self.0 >= 5 { 255 } else { 63 }
    }
}

impl fmt::Display for Series {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

impl FromStr for Series {
    type Err = String;

    /// Reads "4.5" and "4.5.3 LTS" alike.
    fn from_str(text: &str) -> Result<Self, String> {
        let mut numbers = text.trim().split(|c: char| !c.is_ascii_digit()).map(str::parse);
        match (numbers.next(), numbers.next()) {
            (Some(Ok(major)), Some(Ok(minor))) => Ok(Self(major, minor)),
            _ => Err(format!("{text:?} is not a Blender version")),
        }
    }
}

impl TryFrom<String> for Series {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Series> for String {
    fn from(series: Series) -> Self {
        series.to_string()
    }
}
