//! One object's rows in Postgres, as the [`Sql`] that an `Object` runs on.
//!
//! A transaction holds the object's lock from its first round trip to its last, so each object's transactions
//! are serial across all replicas, as they are in SQLite. A statement that returns nothing waits for the next
//! round trip, which for a budget leaves two in all.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Instant;

use fairlead::gateway::state::{FormatVersions, Row, Sql, StorageError, Value};

use super::super::databases::{PATIENCE, RETRY_PAUSE};
use super::connection::Connection;
use super::schema::VERSION;
use super::statement::Statement;

type Result<T> = std::result::Result<T, StorageError>;

pub struct Tables {
    connection: Rc<Connection>,
    object: String,
    /// As of this replica's last transaction. It is zero until the object is first written to.
    revision: Cell<u64>,
    /// How many transactions have found that another replica had written.
    data_version: Cell<u64>,
    missed_notes: RefCell<Option<Vec<String>>>,
    unsent: RefCell<Vec<Statement>>,
    has_written: Cell<bool>,
    note: RefCell<Option<String>>,
}

impl Tables {
    pub fn new(connection: Rc<Connection>, object: String) -> Self {
        Self {
            connection,
            object,
            revision: Cell::default(),
            data_version: Cell::default(),
            missed_notes: RefCell::default(),
            unsent: RefCell::default(),
            has_written: Cell::default(),
            note: RefCell::default(),
        }
    }

    /// Takes the object's lock, and learns what has happened to it.
    fn begin(&self) -> Result<()> {
        let known = self.revision.get();
        let rows =
            self.connection.run(&[begin_statement(), self.enter_statement()])?.pop().unwrap_or_default();
        let Some((found, notes)) = rows.split_first() else {
            return Err(StorageError::Malformed("the table `format` is empty".into()));
        };
        let (revision, stored) = (found.integer(0)?, found.integer(1)? as usize);
        self.connection.set_clock(found.integer(2)?);
        if stored > VERSION {
            return Err(StorageError::NewerFormat(FormatVersions { stored, known: VERSION }));
        }
        if revision == 0 && known > 0 {
            return Err(StorageError::Emptied);
        }
        if revision != known {
            self.revision.set(revision);
            self.data_version.set(self.data_version.get() + 1);
        }
        self.missed_notes.replace(unbroken_notes(notes, known, revision)?);
        Ok(())
    }

    fn enter_statement(&self) -> Statement {
        Statement::new(
            "SELECT * FROM fairlead.enter($1, $2)",
            &[(&self.object).into(), self.revision.get().into()],
        )
    }

    fn commit(&self) -> Result<()> {
        let commit = Statement::new("COMMIT", &[]);
        if !self.has_written.get() {
            return self.connection.run(&[commit]).map(drop);
        }
        // From the clock, so that no revision is used twice even if the database is restored from a backup.
        let revision = (self.connection.clock().now_ms() * 1000).max(self.revision.get() + 1);
        let number = self.connection.next_commit_number();
        let leave = Statement::new(
            "SELECT leave($1, $2, $3, $4, $5)",
            &[
                self.revision.get().into(),
                revision.into(),
                self.note.take().into(),
                (&self.connection.id).into(),
                number.into(),
            ],
        );
        let mut statements = self.unsent.take();
        statements.extend([leave, commit]);
        match self.connection.run(&statements) {
            Err(StorageError::Unreachable(_)) if self.was_committed(number) => {}
            outcome => drop(outcome?),
        }
        self.revision.set(revision);
        Ok(())
    }

    /// Looks for the receipt of a commit whose answer was lost. Once the lock has been taken again, that
    /// transaction has ended one way or the other.
    ///
    /// If Postgres does not say, the calls have used up their patience, so they are not run again.
    fn was_committed(&self, number: u64) -> bool {
        let receipt = [(&self.connection.id).into(), number.into()];
        let find = Statement::new("SELECT 1 FROM receipts WHERE connection = $1 AND number = $2", &receipt);
        let statements = [begin_statement(), self.enter_statement(), find, Statement::new("ROLLBACK", &[])];
        let since = Instant::now();
        while since.elapsed() < PATIENCE {
            match self.connection.run(&statements) {
                Ok(answers) => return answers.get(2).is_some_and(|found| !found.is_empty()),
                Err(_) => std::thread::sleep(RETRY_PAUSE),
            }
        }
        false
    }
}

/// A role's default may be a stricter level, which would not see what was committed while it waited for the lock.
fn begin_statement() -> Statement {
    Statement::new("BEGIN ISOLATION LEVEL READ COMMITTED", &[])
}

/// The notes of all the commits between two revisions. None if any is missing.
fn unbroken_notes(rows: &[Row], mut from: u64, to: u64) -> Result<Option<Vec<String>>> {
    let mut notes = Vec::new();
    for row in rows {
        if row.integer(3)? != from {
            return Ok(None);
        }
        from = row.integer(0)?;
        notes.push(row.text(4)?.into());
    }
    Ok((from == to).then_some(notes))
}

impl Sql for Tables {
    fn query(&self, statement: &str, parameters: &[Value]) -> Result<Vec<Row>> {
        if !statement.trim_start().starts_with("SELECT") {
            self.has_written.set(true);
        }
        let mut statements = self.unsent.take();
        statements.push(Statement::translate(statement, parameters));
        Ok(self.connection.run(&statements)?.pop().unwrap_or_default())
    }

    fn execute(&self, statement: &str, parameters: &[Value]) -> Result<()> {
        self.has_written.set(true);
        self.unsent.borrow_mut().push(Statement::translate(statement, parameters));
        Ok(())
    }

    fn transaction(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        self.has_written.set(false);
        self.unsent.take();
        self.note.take();
        let outcome = self.begin().and_then(|()| work()).and_then(|()| self.commit());
        if outcome.is_err() && self.connection.is_open() {
            self.connection.run(&[Statement::new("ROLLBACK", &[])]).ok();
        }
        outcome
    }

    fn data_version(&self) -> Result<u64> {
        Ok(self.data_version.get())
    }

    fn needs_lateral_join(&self) -> bool {
        true
    }

    fn is_in_use(&self) -> Result<bool> {
        Ok(self.revision.get() > 0)
    }

    /// It is asked only about the cache, whose objects are named after their role.
    fn has_role(&self, role: &str) -> Result<bool> {
        Ok(self.object.starts_with(role))
    }

    /// All objects' tables were migrated as the process started, so this only marks the object as in use.
    fn migrate(&self, _role: &str, _steps: &[&str]) -> Result<()> {
        self.has_written.set(self.has_written.get() || !self.is_in_use()?);
        Ok(())
    }

    fn leave_note(&self, note: &dyn Fn() -> String) {
        self.note.replace(Some(note()));
    }

    fn missed_notes(&self) -> Option<Vec<String>> {
        self.missed_notes.take()
    }
}
