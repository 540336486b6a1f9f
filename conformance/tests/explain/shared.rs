//! Reports that are not ours to ship, and that lie beside the checkout.

use super::{explain, graph};

#[test]
#[ignore = "needs ../shared"]
fn each_log_gets_only_what_it_supports() {
    #[rustfmt::skip]
    let logs = [
        ("isert-drain-poller-stuck", 1, "poller-sleeps-for-tag", "iscsi_trx! iscsi_np>iscsi_trx:3267"),
        ("isert-tag-starvation", 1, "poller-sleeps-for-tag", "iscsi_ttx! iscsi_np>iscsi_ttx:8863"),
        ("isert-portal-delete-deadlock", 3, "portal-removal-holds-mutex", "kworker/10:1! targetcli!"),
        ("lab-poller-stock-6.1", 1, "poller-sleeps-for-tag", "kworker/0:1H+ib-comp-wq! kworker/0:0+ib_cm>kworker/0:1H+ib-comp-wq iscsi_np>kworker/0:1H+ib-comp-wq iscsi_ttx>kworker/0:1H+ib-comp-wq"),
        ("lab-unsolicited-write-kept", 1, "disk-not-answering", "iscsi_ttx! iscsi_np>iscsi_ttx"),
        ("lio-login-semaphore", 1, "login-holds-portal", "iscsit_access_np!"),
        ("made-up-stuck-disk", 3, "disk-not-answering", "kworker/u8:2! iscsi_np>iscsi_ttx iscsi_ttx>kworker/u8:2"),
        ("made-up-tcp-portal", 3, "disk-not-answering", "kworker/3:1! iscsi_np>unseen"),
        ("made-up-with-abort", 1, "response-left-queued", "iscsi_ttx! iscsi_np>iscsi_ttx"),
        ("negative-btrfs-commit", 0, "", ""),
        ("public/ini-reclaim-deadlock", 3, "recovery-behind-reclaim", "kobject_uevent_env! iscsi_conn_failure! dm_bufio_lock! __make_buffer_clean!"),
        ("public/ini-shutdown-sync-cache", 3, "target-not-answering", "scsi_eh_2! blk_execute_rq>scsi_eh_2:9123"),
        ("public/iser-ini-destroy-qp", 3, "", "kworker/u12:0!"),
        ("public/isert-centos7-quoted-printable", 1, "disk-not-answering", "iscsi_trx!"),
        ("public/isert-clearconfig", 1, "disk-not-answering", "iscsi_trx! targetcli>iscsi_trx:9901"),
        ("public/isert-sq-overflow", 1, "failed-post-ignored", "iscsi_trx! iscsi_np>iscsi_trx:4149"),
        ("public/lio-abort-out-of-order-crash-bt", 1, "disk-not-answering", "kworker/7:3! iscsi_trx!"),
        ("public/lio-acl-delete", 1, "close-overtakes-logout", "targetcli!"),
        ("public/lio-esxi-write-pending", 3, "aborted-write-awaits-data", "iscsi_trx! iscsi_np>iscsi_trx:588744"),
        ("public/lio-lun-delete", 1, "disk-not-answering", "core_tpg_remove_lun! iscsicmd!"),
        ("public/lio-lun-reset-close", 1, "disk-not-answering", "kworker/0:2! iscsi_ttx! kworker/4:1>iscsi_ttx:10910"),
        ("public/lio-portal-delete-ref", 3, "login-holds-portal", "targetcli! targetcli>targetcli:6489"),
        ("public/lio-tcmu-abort-dmesg-T", 3, "disk-not-answering", "kworker/3:1!"),
        ("public/lio-tcmu-journal-reversed", 3, "disk-not-answering", "iscsi_trx!"),
        ("public/neg-fcoe-target", 3, "", ""),
        ("public/srp-ini-remove-host", 3, "target-not-answering", "blk_execute_rq!"),
        ("public/srpt-acl-rmdir-rxe", 3, "", "rmdir!"),
    ];
    for (name, status, likeliest, threads) in logs {
        let path = format!("{}/../../shared/logs/{name}.txt", env!("CARGO_MANIFEST_DIR"));
        let (got, report, _) = explain(std::fs::read(&path).expect(&path));
        let first = report["explanations"][0]["name"].as_str().unwrap_or_default();
        let placed: Vec<_> =
            graph(&report).split(' ').filter(|it| !it.ends_with('?')).map(String::from).collect();
        assert_eq!((got, first, placed.join(" ").as_str()), (status, likeliest, threads), "{name}");
    }
}
