//! The log and the documents.

use std::{collections::HashSet, ops::Bound::Excluded, sync::Arc};

use async_trait::async_trait;
use bytes::Bytes;
use hookweir_core::{
    id::{AccountId, EventId},
    record::Record,
    time::Time,
};
use hookweir_engine::{
    Result,
    ports::{Document, Documents, Expect, Log},
};

use crate::{World, faults::Service::Bucket};

#[async_trait]
impl Log for World {
    async fn append(&self, records: &[Arc<Record>]) -> Result<()> {
        for record in records {
            self.call(Bucket, || {
                _ = self.log.lock().entry((record.account.clone(), record.id)).or_insert_with(|| record.encode().into())
            })
            .await?;
        }
        Ok(())
    }

    async fn read(&self, account: &AccountId, ids: &[EventId]) -> Result<Vec<Option<Arc<Record>>>> {
        let found = self
            .call(Bucket, || {
                ids.iter().map(|id| self.log.lock().get(&(account.clone(), *id)).cloned()).collect::<Vec<_>>()
            })
            .await?;
        found.into_iter().map(|bytes| Ok(bytes.map(Record::decode).transpose()?.map(Arc::new))).collect()
    }

    async fn ids(&self, account: &AccountId, after: EventId, before: EventId, limit: usize) -> Result<Vec<EventId>> {
        let range = (Excluded((account.clone(), after)), std::ops::Bound::Included((account.clone(), EventId::MAX)));
        // Short pages, as the port allows, so that callers' paging is exercised.
        self.call(Bucket, || {
            self.log
                .lock()
                .range(range)
                .map(|((_, id), _)| *id)
                .take_while(|id| *id < before)
                .take(limit.min(20))
                .collect()
        })
        .await
    }

    async fn probe(&self) -> Result<()> {
        self.call(Bucket, || ()).await
    }

    async fn erase(&self, account: &AccountId, ids: &[EventId]) -> Result<()> {
        self.call(Bucket, || self.log.lock().retain(|(owner, id), _| owner != account || !ids.contains(id))).await
    }

    async fn prune(&self, _: &[AccountId], before: Time, keep: &HashSet<EventId>, _: Time) -> Result<u64> {
        self.call(Bucket, || {
            self.log.lock().extract_if(.., |(_, id), _| id.time() < before && !keep.contains(id)).count() as u64
        })
        .await
    }
}

#[async_trait]
impl Documents for World {
    async fn get(&self, key: &str) -> Result<Option<Document>> {
        self.call(Bucket, || {
            self.documents
                .lock()
                .get(key)
                .map(|(bytes, write)| Document { bytes: bytes.clone(), tag: write.to_string() })
        })
        .await
    }

    async fn put(&self, key: &str, bytes: Bytes, expect: Expect) -> Result<bool> {
        let put = || {
            let mut documents = self.documents.lock();
            let last = documents.get(key).map(|(_, write)| *write);
            let holds = expect == Expect::Anything
                || expect == last.map_or(Expect::Absent, |write| Expect::Tag(write.to_string()));
            documents.extend(holds.then(|| (key.into(), (bytes, last.unwrap_or(0) + 1))));
            holds
        };
        self.call(Bucket, put).await
    }

    async fn list(&self, prefix: &str) -> Result<Vec<String>> {
        self.call(Bucket, || self.documents.lock().keys().filter(|key| key.starts_with(prefix)).cloned().collect())
            .await
    }

    async fn delete(&self, keys: &[String]) -> Result<()> {
        self.call(Bucket, || self.documents.lock().retain(|key, _| !keys.contains(key))).await
    }
}
