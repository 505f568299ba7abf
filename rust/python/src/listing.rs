//! The facts of a file's scenes, kept so that each page of them does not read the scenes again.

use model::facts::{self, Query};
use pyo3::prelude::*;

use crate::{parse, refused, text};

#[pyclass(module = "blendgate._core", frozen)]
pub struct Listing(facts::Listing);

#[pymethods]
impl Listing {
    #[new]
    fn new(scenes: &str) -> PyResult<Self> {
        Ok(Self(facts::Listing::new(parse(scenes)?)))
    }

    fn select(&self, query: &str) -> PyResult<String> {
        text(&parse::<Query>(query)?.select(&self.0).map_err(refused)?)
    }
}
