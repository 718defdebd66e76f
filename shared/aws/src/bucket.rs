//! The log and the documents, in one S3 bucket. A record is `log/ACCOUNT/STRIPE/EVENT_ID`.

use std::{collections::HashSet, sync::Arc, time::Duration};

use async_trait::async_trait;
use aws_sdk_s3::{
    Client,
    config::{Builder, RequestChecksumCalculation, ResponseChecksumValidation},
    error::ProvideErrorMetadata,
    types::{Delete, ObjectIdentifier},
};
use aws_types::SdkConfig;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};
use hookweir_core::{
    id::{AccountId, EventId},
    record::Record,
    time::Time,
};
use hookweir_engine::{
    Error, Result,
    ports::{Clock, Document, Documents, Expect, Log},
};

use crate::Environment;

/// S3 takes 3,500 puts a second under one prefix. More prefixes would make every listing dearer.
const STRIPES: u8 = 4;
const PAGE_KEYS: usize = 1_000;
const AT_ONCE: usize = 32;

pub(crate) struct Bucket {
    client: Client,
    name: String,
    clock: Arc<dyn Clock>,
}

fn stripe(account: &AccountId, stripe: u8) -> String {
    format!("log/{account}/{stripe}/")
}

fn record_key(account: &AccountId, id: EventId) -> String {
    format!("{}{id}", stripe(account, id.shard() % STRIPES))
}

impl Bucket {
    pub(crate) fn new(config: &SdkConfig, environment: &Environment, clock: Arc<dyn Clock>) -> Bucket {
        let config = Builder::from(config)
            .force_path_style(environment.endpoint.is_some())
            // The request's signature covers the body's SHA-256 already.
            .request_checksum_calculation(RequestChecksumCalculation::WhenRequired)
            .response_checksum_validation(ResponseChecksumValidation::WhenRequired);
        Bucket { client: Client::from_conf(config.build()), name: environment.bucket.clone(), clock }
    }

    /// `false` if the condition failed.
    async fn put_object(&self, key: &str, bytes: Bytes, expect: &Expect) -> Result<bool> {
        let mut pause = Duration::from_millis(20);
        loop {
            let put = self.client.put_object().bucket(&self.name).key(key).body(bytes.clone().into());
            let put = match expect {
                Expect::Absent => put.if_none_match("*"),
                Expect::Tag(tag) => put.if_match(tag),
                Expect::Anything => put,
            };
            let Err(error) = put.send().await else { return Ok(true) };
            match error.raw_response().map(|response| response.status().as_u16()) {
                Some(412) => return Ok(false),
                Some(404) if error.code() == Some("NoSuchKey") => return Ok(false),
                // Another conditional write to the key is under way. The SDK does not retry this.
                Some(409) if pause < Duration::from_secs(1) => tokio::time::sleep(pause).await,
                _ => return Err(Error::unavailable("S3", &error)),
            }
            pause *= 2;
        }
    }

    /// The keys after `after`, and whether there are more.
    async fn page(&self, prefix: &str, after: Option<String>, most: usize) -> Result<(Vec<String>, bool)> {
        let list = self
            .client
            .list_objects_v2()
            .bucket(&self.name)
            .prefix(prefix)
            .set_start_after(after)
            .max_keys(most.min(PAGE_KEYS) as i32);
        let mut page = list.clone().send().await.map_err(|error| Error::unavailable("S3", &error))?;
        // A page can be empty and still not be the last.
        while page.contents().is_empty()
            && let Some(token) = page.next_continuation_token.take()
        {
            page = list
                .clone()
                .continuation_token(token)
                .send()
                .await
                .map_err(|error| Error::unavailable("S3", &error))?;
        }
        let has_more = page.is_truncated() == Some(true);
        Ok((page.contents.into_iter().flatten().filter_map(|object| object.key).collect(), has_more))
    }
}

#[async_trait]
impl Documents for Bucket {
    async fn get(&self, key: &str) -> Result<Option<Document>> {
        let object = match self.client.get_object().bucket(&self.name).key(key).send().await {
            Err(error) if error.code() == Some("NoSuchKey") => return Ok(None),
            other => other.map_err(|error| Error::unavailable("S3", &error))?,
        };
        // The SDK's timeouts end with the headers.
        let body = tokio::time::timeout(Duration::from_secs(10), object.body.collect())
            .await
            .map_err(|error| Error::unavailable("S3", &error))?;
        Ok(Some(Document {
            bytes: body.map_err(|error| Error::unavailable("S3", &error))?.into_bytes(),
            tag: object.e_tag.unwrap_or_default(),
        }))
    }

    async fn put(&self, key: &str, bytes: Bytes, expect: Expect) -> Result<bool> {
        // The SDK repeats a put whose reply was lost, and the repeat then fails on the first one's object.
        Ok(self.put_object(key, bytes.clone(), &expect).await?
            || self.get(key).await?.is_some_and(|found| found.bytes == bytes))
    }

    async fn list(&self, prefix: &str) -> Result<Vec<String>> {
        let mut keys = Vec::new();
        loop {
            let (page, has_more) = self.page(prefix, keys.last().cloned(), PAGE_KEYS).await?;
            keys.extend(page);
            if !has_more {
                return Ok(keys);
            }
        }
    }

    async fn delete(&self, keys: &[String]) -> Result<()> {
        for keys in keys.chunks(PAGE_KEYS) {
            let objects = keys.iter().map(|key| ObjectIdentifier::builder().key(key).build()).collect::<Result<_, _>>();
            let delete = objects
                .and_then(|objects| Delete::builder().set_objects(Some(objects)).quiet(true).build())
                .map_err(|error| Error::unavailable("S3", &error))?;
            let outcome = self
                .client
                .delete_objects()
                .bucket(&self.name)
                .delete(delete)
                .send()
                .await
                .map_err(|error| Error::unavailable("S3", &error))?;
            if let Some(failed) = outcome.errors().first() {
                return Err(Error::Unavailable(format!(
                    "S3 did not delete an object: {}",
                    failed.code().unwrap_or("no reason given")
                )));
            }
        }
        Ok(())
    }
}

#[async_trait]
impl Log for Bucket {
    async fn append(&self, records: &[Arc<Record>]) -> Result<()> {
        let put = async |record: Arc<Record>| {
            self.put_object(&record_key(&record.account, record.id), record.encode().into(), &Expect::Absent)
                .await
                .map(drop)
        };
        stream::iter(records.to_vec()).map(put).buffer_unordered(AT_ONCE).try_collect().await
    }

    async fn read(&self, account: &AccountId, ids: &[EventId]) -> Result<Vec<Option<Arc<Record>>>> {
        let read = async |id: EventId| {
            Ok(self
                .get(&record_key(account, id))
                .await?
                .map(|found| Record::decode(found.bytes).map(Arc::new))
                .transpose()?)
        };
        stream::iter(ids.to_vec()).map(read).buffered(AT_ONCE).try_collect().await
    }

    async fn ids(&self, account: &AccountId, after: EventId, before: EventId, limit: usize) -> Result<Vec<EventId>> {
        let list = async |number: u8| {
            let prefix = stripe(account, number);
            let (keys, has_more) =
                self.page(&prefix, Some(format!("{prefix}{after}")), limit / usize::from(STRIPES) + 8).await?;
            Ok::<_, Error>((
                keys.iter().filter_map(|key| key[prefix.len()..].parse().ok()).collect::<Vec<EventId>>(),
                has_more,
            ))
        };
        let pages = try_join_all((0..STRIPES).map(list)).await?;
        // Past the end of a stripe that has more, the merged list would have gaps.
        let horizon = pages
            .iter()
            .filter(|(_, has_more)| *has_more)
            .filter_map(|(ids, _)| ids.last().copied())
            .min()
            .unwrap_or(EventId::MAX);
        let mut ids: Vec<_> =
            pages.into_iter().flat_map(|(ids, _)| ids).filter(|id| *id <= horizon && *id < before).collect();
        ids.sort_unstable();
        ids.truncate(limit);
        Ok(ids)
    }

    async fn probe(&self) -> Result<()> {
        self.put_object("log/.probe", Bytes::new(), &Expect::Anything).await.map(drop)
    }

    async fn erase(&self, account: &AccountId, ids: &[EventId]) -> Result<()> {
        self.delete(&ids.iter().map(|id| record_key(account, *id)).collect::<Vec<_>>()).await
    }

    async fn prune(
        &self,
        accounts: &[AccountId],
        before: Time,
        keep: &HashSet<EventId>,
        deadline: Time,
    ) -> Result<u64> {
        let prune = async |prefix: String| {
            let (mut after, mut removed) = (None, 0);
            while self.clock.now() < deadline {
                let (mut keys, has_more) = self.page(&prefix, after, PAGE_KEYS).await?;
                let id = |key: &String| key[prefix.len()..].parse::<EventId>().ok();
                after =
                    keys.last().filter(|last| has_more && id(last).is_none_or(|last| last.time() < before)).cloned();
                keys.retain(|key| id(key).is_some_and(|id| id.time() < before && !keep.contains(&id)));
                self.delete(&keys).await?;
                removed += keys.len() as u64;
                if after.is_none() {
                    break;
                }
            }
            Ok::<_, Error>(removed)
        };
        let prefixes: Vec<_> =
            accounts.iter().flat_map(|account| (0..STRIPES).map(|number| stripe(account, number))).collect();
        stream::iter(prefixes)
            .map(prune)
            .buffer_unordered(AT_ONCE)
            .try_fold(0, async |sum, removed| Ok(sum + removed))
            .await
    }
}
