//! The faults and fixes of LIO's core and of its iSCSI over TCP.

mod faults;
mod session_fixes;
mod task_fixes;

use fabricheck_lab::{Edit, SourceFile};

pub(super) use self::faults::INJECTIONS;
pub(super) use self::session_fixes::REPAIRS as SESSION_REPAIRS;
pub(super) use self::task_fixes::REPAIRS as TASK_REPAIRS;
use super::{Injection, Repair};

const CORE: SourceFile = SourceFile("drivers/target/target_core_transport.c");
const FUNCTIONS: SourceFile = SourceFile("drivers/target/target_core_tmr.c");
const RESERVATIONS: SourceFile = SourceFile("drivers/target/target_core_pr.c");
const ISCSI: SourceFile = SourceFile("drivers/target/iscsi/iscsi_target.c");
const LOGIN: SourceFile = SourceFile("drivers/target/iscsi/iscsi_target_login.c");
const FABRIC: SourceFile = SourceFile("drivers/target/iscsi/iscsi_target_configfs.c");

/// Lets task management sleep.
const DELAYS: Edit = FUNCTIONS.includes("linux/delay.h");
