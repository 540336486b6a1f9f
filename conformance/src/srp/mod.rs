//! Scripted SRP peers, at either end of RDMA connections. The SRP monitor judges what they see.

mod initiator;
mod record;
mod tester;
mod url;

pub(crate) use tester::Tester;
