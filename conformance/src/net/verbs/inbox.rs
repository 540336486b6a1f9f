//! A queue between threads that `poll` can wait on.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};

pub(super) struct Inbox<T> {
    items: Mutex<VecDeque<T>>,
    /// One byte lies between these two for as long as there are items.
    bell: UnixStream,
    ear: UnixStream,
}

impl<T> Inbox<T> {
    pub fn new() -> io::Result<Arc<Self>> {
        let (bell, ear) = UnixStream::pair()?;
        Ok(Arc::new(Self { items: Mutex::default(), bell, ear }))
    }

    pub fn push(&self, item: T) {
        let mut items = super::lock(&self.items);
        if items.is_empty() {
            (&self.bell).write_all(&[0]).expect("the socket is empty, and we hold both ends");
        }
        items.push_back(item);
    }

    pub fn pop(&self) -> Option<T> {
        let mut items = super::lock(&self.items);
        let item = items.pop_front()?;
        if items.is_empty() {
            (&self.ear).read_exact(&mut [0]).expect("the first item rang the bell");
        }
        Some(item)
    }

    pub fn waker(&self) -> BorrowedFd<'_> {
        self.ear.as_fd()
    }
}
