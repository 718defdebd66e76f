//! Config and accounts, in a log of their own. A document's tag is its position.

use std::{collections::BTreeMap, io, path::Path, sync::Arc};

use async_trait::async_trait;
use bytes::Bytes;
use hookweir_engine::{
    Result,
    ports::{Document, Documents, Expect},
};
use parking_lot::{Mutex, RwLock};

use crate::{
    LocalError, blocking,
    segments::{Appender, Series, Unplaced},
};

const PUT: u8 = 1;
const DELETE: u8 = 2;

pub(crate) struct LocalDocuments {
    series: Arc<Series>,
    appender: Mutex<Appender>,
    positions: RwLock<BTreeMap<String, u64>>,
}

impl LocalDocuments {
    pub(crate) fn open(folder: &Path) -> Result<LocalDocuments, LocalError> {
        let (series, mut positions) = (Series::open(folder, "config")?, BTreeMap::new());
        let appender = series.recover(0, |frame| {
            let key = String::from_utf8_lossy(frame.payload.split(|byte| *byte == b'\n').next().unwrap_or_default())
                .into_owned();
            if frame.kind == PUT {
                positions.insert(key, frame.position)
            } else {
                positions.remove(&key)
            };
            Ok(())
        })?;
        Ok(LocalDocuments { series, appender: Mutex::new(appender), positions: RwLock::new(positions) })
    }

    fn write(&self, key: String, bytes: Option<&[u8]>, expect: &Expect) -> Result<bool, LocalError> {
        let mut appender = self.appender.lock();
        let found =
            self.positions.read().get(&key).map_or(Expect::Absent, |position| Expect::Tag(position.to_string()));
        if *expect != Expect::Anything && *expect != found {
            return Ok(false);
        }
        let frame = Unplaced::new(if bytes.is_some() { PUT } else { DELETE }, |out| {
            out.extend([key.as_bytes(), b"\n", bytes.unwrap_or_default()].concat())
        });
        let position = appender.append([&frame])?;
        if bytes.is_some() {
            self.positions.write().insert(key, position)
        } else {
            self.positions.write().remove(&key)
        };
        Ok(true)
    }
}

pub(crate) struct Port(pub(crate) Arc<LocalDocuments>);

#[async_trait]
impl Documents for Port {
    async fn get(&self, key: &str) -> Result<Option<Document>> {
        let Some(position) = self.0.positions.read().get(key).copied() else { return Ok(None) };
        let frame = self
            .0
            .series
            .read(position)?
            .ok_or_else(|| LocalError::from(io::Error::other(format!("{key} is damaged in the config log"))))?;
        Ok(Some(Document { bytes: frame.payload.slice(key.len() + 1..), tag: position.to_string() }))
    }

    async fn put(&self, key: &str, bytes: Bytes, expect: Expect) -> Result<bool> {
        let (documents, key) = (self.0.clone(), key.to_owned());
        blocking(move || documents.write(key, Some(&bytes), &expect)).await
    }

    async fn list(&self, prefix: &str) -> Result<Vec<String>> {
        Ok(self
            .0
            .positions
            .read()
            .range(prefix.to_owned()..)
            .map(|(key, _)| key)
            .take_while(|key| key.starts_with(prefix))
            .cloned()
            .collect())
    }

    async fn delete(&self, keys: &[String]) -> Result<()> {
        let (documents, keys) = (self.0.clone(), keys.to_vec());
        blocking(move || keys.into_iter().try_for_each(|key| documents.write(key, None, &Expect::Anything).map(drop)))
            .await
    }
}
