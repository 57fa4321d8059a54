//! The object's side of the stored state: transactions, group commit, and running each request.

use super::cache::CacheShard;
use super::error::{Result, StorageError};
use super::ledger::StoredBook;
use super::protocol::{StateCall, StateRequest, StateResponse};
use super::records::Shard;
use super::schema::{self, Role};
use super::sql::Sql;
use crate::govern::Book;

/// After a wait that no second call joined, this many calls are committed without waiting.
const CALLS_WITHOUT_WAITING: u32 = 15;

/// One object. It learns its role from its first call. Its host does three things:
///
/// 1. When a call arrives and none is queued, it asks [`Object::should_wait`].
/// 2. It passes the queued calls to [`Object::commit`]: at once, or after a turn of its event loop.
/// 3. It then checks [`Object::take_alarm`].
pub struct Object {
    sql: Box<dyn Sql>,
    /// Other connections write to the database too.
    is_shared: bool,
    memory: Memory,
    calls_without_waiting: u32,
    is_waiting: bool,
}

/// What an object keeps between transactions.
#[derive(Default)]
struct Memory {
    role: Option<Role>,
    book: Option<StoredBook>,
    /// [`Sql::data_version`] when the book was last known to match the database.
    data_version: u64,
    shard: Shard,
    cache: CacheShard,
}

impl Object {
    pub fn new(sql: Box<dyn Sql>) -> Self {
        Self { sql, is_shared: false, memory: Memory::default(), calls_without_waiting: 0, is_waiting: false }
    }

    /// For a database that other processes write to. Its transactions must take the write lock as they begin.
    pub fn shared(sql: Box<dyn Sql>) -> Self {
        Self { is_shared: true, ..Self::new(sql) }
    }

    /// Whether to wait for other calls that can share this one's commit.
    ///
    /// Most of a call's time is the write to disk, so a busy object gains much by committing its calls in
    /// groups. The wait takes about a millisecond, though, so a quiet object only tries it now and then.
    pub fn should_wait(&mut self) -> bool {
        self.is_waiting = self.calls_without_waiting == 0;
        self.calls_without_waiting = self.calls_without_waiting.saturating_sub(1);
        self.is_waiting
    }

    /// Runs the calls in one transaction, and answers each in order. If the database refuses it, each call
    /// is run in a transaction of its own, so that one bad call does not fail the others.
    pub fn commit(&mut self, calls: &[StateCall], now_ms: u64) -> Vec<Result<StateResponse>> {
        if std::mem::take(&mut self.is_waiting) && calls.len() == 1 {
            self.calls_without_waiting = CALLS_WITHOUT_WAITING;
        }
        match self.transact(calls, now_ms) {
            Ok(responses) => responses.into_iter().map(Ok).collect(),
            Err(error) if calls.len() == 1 || matches!(error, StorageError::Unreachable(_)) => {
                vec![Err(error); calls.len()]
            }
            Err(_) => calls.chunks(1).flat_map(|call| self.commit(call, now_ms)).collect(),
        }
    }

    /// A time by which the host should send this object a [`Tidy`](super::records::Tidy) request.
    pub fn take_alarm(&mut self) -> Option<u64> {
        self.memory.shard.take_alarm().or(self.memory.cache.take_alarm())
    }

    fn transact(&mut self, calls: &[StateCall], now_ms: u64) -> Result<Vec<StateResponse>> {
        let sql = &*self.sql;
        let memory = &mut self.memory;
        memory.open(sql, calls, now_ms)?;
        let mut responses = Vec::with_capacity(calls.len());
        let outcome = sql.transaction(&mut || {
            if self.is_shared {
                memory.forget_if_stale(sql)?;
            }
            for call in calls {
                responses.push(memory.run(sql, &call.request, now_ms)?);
            }
            match &memory.book {
                Some(book) => book.write_changes(sql),
                None => Ok(()),
            }
        });
        if outcome.is_err() {
            // The book may hold changes that were rolled back.
            memory.book = None;
        }
        outcome.map(|()| responses)
    }
}

impl Memory {
    /// Migrates the database on first use. That is a transaction of its own, so a failing call does not
    /// undo it.
    fn open(&mut self, sql: &dyn Sql, calls: &[StateCall], now_ms: u64) -> Result<()> {
        let asked = calls.iter().find_map(|call| call.request.role());
        let is_alarm = || calls.iter().any(|call| matches!(call.request, StateRequest::Tidy(_)));
        let is_due = if asked.is_some() { self.role != asked } else { self.role.is_none() && is_alarm() };
        if !is_due {
            return Ok(());
        }
        let mut opened = None;
        sql.transaction(&mut || {
            if calls.iter().any(|call| call.expects_data) && !sql.is_in_use()? {
                return Err(StorageError::Emptied);
            }
            let role = asked.map_or_else(|| schema::tidied_role(sql), Ok)?;
            schema::migrate(sql, role)?;
            match role {
                Role::Records => self.shard.open(sql, now_ms)?,
                Role::Cache => self.cache.open(now_ms),
                _ => {}
            }
            opened = Some(role);
            Ok(())
        })?;
        self.role = opened;
        Ok(())
    }

    /// If another connection has committed since this one's last transaction, applies its changes to the book,
    /// or drops the book if they are not known.
    fn forget_if_stale(&mut self, sql: &dyn Sql) -> Result<()> {
        let version = sql.data_version()?;
        if version != self.data_version {
            self.data_version = version;
            match (&mut self.book, sql.missed_notes()) {
                (Some(book), Some(notes)) => book.follow(&notes)?,
                (book, _) => *book = None,
            }
        }
        Ok(())
    }

    fn book(&mut self, sql: &dyn Sql) -> Result<&mut Book> {
        Ok(&mut self.stored_book(sql)?.book)
    }

    fn stored_book(&mut self, sql: &dyn Sql) -> Result<&mut StoredBook> {
        Ok(match &mut self.book {
            Some(stored) => stored,
            empty => empty.insert(StoredBook::restore(sql)?),
        })
    }

    fn run(&mut self, sql: &dyn Sql, request: &StateRequest, now_ms: u64) -> Result<StateResponse> {
        use {StateRequest as Request, StateResponse as Response};
        Ok(match request {
            Request::Reserve(reserve) => Response::Reserve(self.book(sql)?.reserve(&reserve.hold, now_ms)),
            Request::Renew(renew) => {
                self.book(sql)?.renew(&renew.hold_id, now_ms);
                Response::Renew(())
            }
            Request::Settle(settle) => {
                self.book(sql)?.settle(&settle.hold_id, settle.charge);
                Response::Settle(())
            }
            Request::GetStatus(status) => Response::GetStatus(status.run(self.book(sql)?, now_ms)),
            Request::Reset(reset) => {
                Response::Reset(self.stored_book(sql)?.reset(sql, reset.period, now_ms)?)
            }
            Request::ListPeriods(list) => Response::ListPeriods(list.run(sql)?),

            Request::AddKey(add) => Response::AddKey(add.run(sql)?),
            Request::FindKey(find) => Response::FindKey(find.run(sql)?),
            Request::ListKeys(list) => Response::ListKeys(list.run(sql)?),
            Request::ListOrphanedKeys(list) => Response::ListOrphanedKeys(list.run(sql, now_ms)?),
            Request::UpdateKey(update) => Response::UpdateKey(update.run(sql, now_ms)?),
            Request::GetTagSecret(get) => Response::GetTagSecret(get.run(sql)?),

            Request::FindBudget(find) => Response::FindBudget(find.run(sql)?),
            Request::ListBudgets(list) => Response::ListBudgets(list.run(sql)?),
            Request::PutBudget(put) => Response::PutBudget(put.run(sql)?),
            Request::DeleteBudget(delete) => Response::DeleteBudget(delete.run(sql, now_ms)?),

            Request::RaiseAlert(raise) => Response::RaiseAlert(raise.run(sql, now_ms)?),
            Request::ClaimAlerts(claim) => Response::ClaimAlerts(claim.run(sql, now_ms)?),
            Request::NoteAlertSent(note) => Response::NoteAlertSent(note.run(sql)?),
            Request::ForgetAlerts(forget) => Response::ForgetAlerts(forget.run(sql)?),

            Request::CountRequest(count) => Response::CountRequest(count.run(sql, now_ms)?),
            Request::RenewRequest(renew) => Response::RenewRequest(renew.run(sql, now_ms)?),
            Request::EndRequest(end) => Response::EndRequest(end.run(sql, now_ms)?),

            Request::Save(save) => Response::Save(self.shard.save(sql, save, now_ms)?),
            Request::Search(search) => Response::Search(search.run(sql, now_ms)?),
            Request::Load(load) => Response::Load(load.run(sql)?),
            Request::GetRun(get) => Response::GetRun(get.run(sql, now_ms)?),
            Request::GetPart(get) => Response::GetPart(get.run(sql)?),
            Request::GetStats(get) => Response::GetStats(get.run(sql, now_ms)?),
            Request::NoteShardCount(note) => Response::NoteShardCount(note.run(sql)?),
            Request::Tidy(_) if self.role == Some(Role::Cache) => {
                Response::Tidy(self.cache.tidy(sql, now_ms)?)
            }
            Request::Tidy(_) => Response::Tidy(self.shard.tidy(sql, now_ms)?),

            Request::FindAnswer(find) => Response::FindAnswer(find.run(sql, now_ms)?),
            Request::RenewClaim(renew) => Response::RenewClaim(renew.run(sql, now_ms)?),
            Request::EndClaim(end) => Response::EndClaim(self.cache.end_claim(sql, end, now_ms)?),

            Request::IsInUse(_) => Response::IsInUse(sql.is_in_use()?),
            Request::Open(open) => {
                if open.role == Role::Ledger {
                    self.book(sql)?;
                }
                Response::Open(())
            }
            Request::TestWrite(write) => Response::TestWrite(write.run(sql, now_ms)?),
        })
    }
}
