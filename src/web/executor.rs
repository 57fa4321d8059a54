//! Runs tasks. One that a promise has woken runs inside that promise's callback.
//!
//! wasm-bindgen-futures would instead run all woken tasks in one later microtask, which belongs to whichever
//! request woke a task first. A callback would then see another caller's `AsyncLocalStorage` context in Node.
//! It would also cost a stream a second entry into wasm for each network chunk.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use super::numbered::Numbered;
use crate::host::Task;

/// Empty while its task runs.
type Slot = Cell<Option<(Task<'static, ()>, Waker)>>;

#[derive(Default)]
struct Executor {
    tasks: Numbered<Slot>,
    woken: RefCell<VecDeque<u32>>,
    is_running: Cell<bool>,
    is_scheduled: Cell<bool>,
    /// The time, once it has been asked for in this turn.
    now_ms: Cell<Option<u64>>,
}

thread_local! {
    static EXECUTOR: Executor = Executor::default();
}

struct TaskId(u32);

impl Wake for TaskId {
    fn wake(self: Arc<Self>) {
        EXECUTOR.with(|executor| {
            executor.woken.borrow_mut().push_back(self.0);
            if !executor.is_running.get() && !executor.is_scheduled.replace(true) {
                wasm_bindgen_futures::spawn_local(async {
                    wake_and_run(|| EXECUTOR.with(|executor| executor.is_scheduled.set(false)));
                });
            }
        });
    }
}

/// Starts `task` in a microtask or, within [`wake_and_run`], before that returns.
pub(super) fn spawn(task: Task<'static, ()>) {
    EXECUTOR.with(|executor| {
        let slot = Rc::<Slot>::default();
        let waker = Waker::from(Arc::new(TaskId(executor.tasks.add(slot.clone()))));
        slot.set(Some((task, waker.clone())));
        waker.wake();
    });
}

/// Calls `wake`, then runs the tasks that are ready. If a task is running now, they run when it yields.
pub(super) fn wake_and_run(wake: impl FnOnce()) {
    let was_running = EXECUTOR.with(|executor| executor.is_running.replace(true));
    wake();
    if !was_running {
        EXECUTOR.with(Executor::run_woken);
    }
}

/// Asks `clock` once in each turn of the event loop, which is as often as a deployed Worker's clock moves.
pub(super) fn time_of_turn(clock: fn() -> u64) -> u64 {
    EXECUTOR.with(|executor| {
        let now_ms = executor.now_ms.get().unwrap_or_else(clock);
        executor.now_ms.set(executor.is_running.get().then_some(now_ms));
        now_ms
    })
}

impl Executor {
    fn run_woken(&self) {
        while let Some(id) = self.next_woken() {
            self.run(id);
        }
        self.is_running.set(false);
        self.now_ms.set(None);
    }

    fn next_woken(&self) -> Option<u32> {
        self.woken.borrow_mut().pop_front()
    }

    fn run(&self, id: u32) {
        let Some(slot) = self.tasks.get(id) else { return };
        let Some((mut task, waker)) = slot.take() else { return };
        if task.as_mut().poll(&mut Context::from_waker(&waker)).is_pending() {
            slot.set(Some((task, waker)));
        } else {
            self.tasks.remove(id);
        }
    }
}
