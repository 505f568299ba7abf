//! The plan's records, in one redb file that is never committed.

use std::path::PathBuf;

use link::Progress;
use model::{Code, Refusal, Result};
use redb::{Database, ReadOnlyDatabase, ReadableDatabase, ReadableTable, TableDefinition};
use store::{Project, disk};

use crate::steps::Store;

const TABLE: TableDefinition<&str, &[u8]> = TableDefinition::new("plan");

fn file(home: &Project) -> PathBuf {
    home.local("plans.redb")
}

pub fn exists(home: &Project) -> bool {
    file(home).exists()
}

fn failed(error: impl Into<redb::Error>) -> Refusal {
    match error.into() {
        redb::Error::Io(error) => Refusal::io("the plan's file", &error),
        error => Refusal::new(
            Code::Io,
            format!("the plan's file cannot be used: {error}"),
            "move .blendgate/local/plans.redb away, and start a new plan",
        ),
    }
}

fn get(table: &impl ReadableTable<&'static str, &'static [u8]>, key: &str) -> Result<Option<Vec<u8>>> {
    Ok(table.get(key).map_err(failed)?.map(|value| value.value().into()))
}

fn keys(table: &impl ReadableTable<&'static str, &'static [u8]>, prefix: &str, most: usize) -> Result<Vec<String>> {
    let end = format!("{prefix}\u{10ffff}");
    table
        .range(prefix..end.as_str())
        .map_err(failed)?
        .take(most)
        .map(|entry| Ok(entry.map_err(failed)?.0.value().into()))
        .collect()
}

struct Writing<'a>(redb::Table<'a, &'static str, &'static [u8]>);

impl Store for Writing<'_> {
    fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        get(&self.0, key)
    }

    fn set(&mut self, key: &str, value: Option<Vec<u8>>) -> Result<()> {
        match value {
            Some(value) => self.0.insert(key, value.as_slice()),
            None => self.0.remove(key),
        }
        .map(drop)
        .map_err(failed)
    }

    fn keys(&self, prefix: &str, most: usize) -> Result<Vec<String>> {
        keys(&self.0, prefix, most)
    }
}

struct Reading(redb::ReadOnlyTable<&'static str, &'static [u8]>);

impl Store for Reading {
    fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        get(&self.0, key)
    }

    fn set(&mut self, key: &str, _: Option<Vec<u8>>) -> Result<()> {
        Err(Refusal::internal(format!("{key} was written while the plan was only open for reading")))
    }

    fn keys(&self, prefix: &str, most: usize) -> Result<Vec<String>> {
        keys(&self.0, prefix, most)
    }
}

/// All that `work` writes lands together if it succeeds, and not at all otherwise.
pub fn write<T>(progress: &dyn Progress, home: &Project, work: impl FnOnce(&mut dyn Store) -> Result<T>) -> Result<T> {
    home.prepare_local()?;
    let _turn = disk::lock(&home.local("plans.lock"), progress)?;
    let database = Database::create(file(home)).map_err(failed)?;
    let transaction = database.begin_write().map_err(failed)?;
    let result = work(&mut Writing(transaction.open_table(TABLE).map_err(failed)?))?;
    transaction.commit().map_err(failed).map(|()| result)
}

/// Quicker, as it flushes nothing. A file that a kill left open is mended by opening it for writing.
pub fn read<T>(progress: &dyn Progress, home: &Project, work: impl FnOnce(&mut dyn Store) -> Result<T>) -> Result<T> {
    let turn = disk::lock(&home.local("plans.lock"), progress)?;
    let database = ReadOnlyDatabase::open(file(home)).ok();
    match database.as_ref().and_then(|database| database.begin_read().ok()?.open_table(TABLE).ok()) {
        Some(table) => work(&mut Reading(table)),
        None => {
            drop((database, turn));
            write(progress, home, work)
        }
    }
}
