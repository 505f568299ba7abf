//! The same cases on every run.

use proptest::{prelude::ProptestConfig, test_runner::RngSeed};

pub fn cases(cases: u32) -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases, ..ProptestConfig::default() }
}
