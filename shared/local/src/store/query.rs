//! The queries that read many rows.

use hookweir_core::{
    id::{AccountId, EventId},
    search::Probe,
    time::{SECOND, Time},
};
use hookweir_engine::{
    ports::{Cell, RowFilter, RowPage},
    row::{Line, Row, Status},
};
use rusqlite::{Connection, OptionalExtension, Params, ToSql, params};

use super::{LocalStore, Result, batch::stored_row, decode_row};

/// How many Bloom filters one page looks at, so that a search can stop in time.
const FILTERS_PER_PAGE: usize = 200_000;

pub(super) fn rows(database: &Connection, sql: &str, values: impl Params) -> Result<Vec<Row>> {
    database.prepare_cached(sql)?.query_and_then(values, |found| decode_row(found.get_ref(0)?))?.collect()
}

pub(super) fn cell(found: &rusqlite::Row<'_>) -> rusqlite::Result<Cell> {
    let expires = found.get::<_, Option<i64>>(3)?.map(Time::from_millis);
    Ok(Cell { name: found.get(0)?, revision: found.get::<_, i64>(1)? as u64, value: found.get(2)?, expires })
}

/// One step along the primary key for each line, however long the lines are.
pub(super) fn lines(database: &Connection, account: &AccountId) -> Result<Vec<Line>> {
    let mut select =
        database.prepare_cached("SELECT line FROM waits WHERE account = ? AND line > ? ORDER BY line LIMIT 1")?;
    let (mut lines, mut last) = (Vec::new(), String::new());
    while let Some(next) = select.query_row([account.as_str(), &last], |found| found.get::<_, String>(0)).optional()? {
        lines.extend(Line::from_key(&next));
        last = next;
    }
    Ok(lines)
}

pub(super) struct Listing {
    pub(super) account: AccountId,
    pub(super) filter: RowFilter,
    pub(super) after: EventId,
    pub(super) before: EventId,
    pub(super) limit: usize,
}

impl Listing {
    fn direction(&self) -> &'static str {
        if self.filter.oldest_first { "ASC" } else { "DESC" }
    }

    /// A search goes by Bloom filters up to the lowest event that has none yet, and takes every row from there on.
    pub(super) fn run(mut self, database: &Connection) -> Result<RowPage> {
        let Some(probe) = self.filter.probe.take() else { return self.by_rows(database) };
        let lowest =
            database.query_row("SELECT min(lowest) FROM unworded", [], |found| found.get::<_, Option<[u8; 20]>>(0))?;
        let boundary = lowest.map_or(EventId::MAX, |lowest| EventId::first_at(EventId(lowest).time()));
        let is_split = self.after < boundary && boundary < self.before;
        let by_words = if is_split { self.filter.oldest_first } else { self.before <= boundary };
        match (is_split, by_words) {
            (true, true) => self.before = boundary,
            (true, false) => self.after = boundary,
            (false, _) => {}
        }
        let page = if by_words { self.by_words(database, &probe)? } else { self.by_rows(database)? };
        Ok(RowPage { next: page.next.or(is_split.then_some(boundary)), ..page })
    }

    fn by_rows(&self, database: &Connection) -> Result<RowPage> {
        let filter = &self.filter;
        let (account, limit, route) = (self.account.as_str(), self.limit as i64 + 1, filter.route.map(|route| route.0));
        let (status, connection) =
            (filter.status.map(Status::name), filter.connection.as_ref().map(|name| format!("\n{name}\n")));
        let is_rare_status = filter.status.is_some_and(|status| status != Status::Delivered);
        // Without statistics the planner would walk the primary key for its order.
        let index = [
            (is_rare_status, "events_by_status"),
            (filter.event_type.is_some(), "events_by_type"),
            (route.is_some(), "events_by_route"),
        ];
        let index = index
            .into_iter()
            .find(|(applies, _)| *applies)
            .map_or_else(String::new, |(_, name)| format!("INDEXED BY {name}"));
        let first_second = EventId::first_at(self.after.time().floor(SECOND)).0;
        let mut values: Vec<&dyn ToSql> = vec![&account, &self.after.0, &self.before.0];
        let (mut sql, mut order) =
            (format!("SELECT row FROM events {index} WHERE account = ?1 AND id > ?2 AND id < ?3"), String::new());
        if filter.connection.is_some() && !is_rare_status {
            sql = format!(
                "SELECT row FROM spans CROSS JOIN events {index} USING (account) WHERE account = ?1 AND +id > ?2 AND +id < ?3
                 AND connection = ?4 AND low >= ?5 AND low < ?3 AND id >= low AND id < high"
            );
            order = format!("low {},", self.direction());
            values.extend([&filter.connection as &dyn ToSql, &first_second]);
        }
        let tests: [(bool, &str, &dyn ToSql); 4] = [
            (route.is_some(), " AND route = ?", &route),
            (
                status.is_some(),
                if is_rare_status { " AND status != 'delivered' AND status = ?" } else { " AND status = ?" },
                &status,
            ),
            (filter.event_type.is_some(), " AND type = ?", &filter.event_type),
            (connection.is_some(), " AND instr(connections, ?)", &connection),
        ];
        for (_, test, value) in tests.into_iter().filter(|(applies, ..)| *applies) {
            sql.push_str(test);
            values.push(value);
        }
        values.push(&limit);
        let mut rows = rows(database, &format!("{sql} ORDER BY {order} id {} LIMIT ?", self.direction()), &values[..])?;
        let has_more = rows.len() > self.limit;
        rows.truncate(self.limit);
        Ok(RowPage { next: rows.last().map(|last| last.id).filter(|_| has_more), rows })
    }

    fn by_words(&self, database: &Connection, probe: &Probe) -> Result<RowPage> {
        let sql = format!(
            "SELECT filter, id FROM words WHERE account = ? AND id > ? AND id < ? ORDER BY id {}",
            self.direction()
        );
        let mut select = database.prepare_cached(&sql)?;
        let (mut filters, mut rows, mut seen) =
            (select.query(params![self.account.as_str(), self.after.0, self.before.0])?, Vec::new(), 0);
        while let Some(found) = filters.next()? {
            let id = || found.get(1).map(EventId);
            seen += 1;
            if probe.may_be_in(found.get_ref(0)?.as_blob().map_err(rusqlite::Error::from)?) {
                let id = id()?;
                if self.filter.route.is_none_or(|route| route == id.route()) {
                    rows.extend(stored_row(database, &self.account, id)?.filter(|row| self.filter.passes(row)));
                }
            }
            if rows.len() == self.limit || seen == FILTERS_PER_PAGE {
                return Ok(RowPage { rows, next: Some(id()?) });
            }
        }
        Ok(RowPage { rows, next: None })
    }
}

impl LocalStore {
    /// Flushes first, so that the query sees every write before it.
    pub(super) fn query<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.flush()?;
        self.read(work)
    }

    pub(crate) fn log_ids(
        &self,
        account: &AccountId,
        after: EventId,
        before: EventId,
        limit: usize,
    ) -> Result<Vec<EventId>> {
        self.query(|database| {
            let mut select = database.prepare_cached("SELECT id FROM log WHERE account = ? AND id > ? AND id < ? AND position IS NOT NULL ORDER BY id LIMIT ?")?;
            Ok(select.query_map(params![account.as_str(), after.0, before.0, limit as i64], |found| found.get(0).map(EventId))?.collect::<Result<_, _>>()?)
        })
    }
}
