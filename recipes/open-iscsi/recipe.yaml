# Linux's iSCSI initiator, driven by open-iscsi.
modules:
  tcp: [sd_mod, iscsi_tcp]
  iser: [sd_mod, ib_iser]
programs: {iscsid: open-iscsi, iscsiadm: open-iscsi}
scripts: [../session.sh, open-iscsi.sh]
actions: [setup, version, discover, unused, login, logout, usable, read, write, shape]

initiator:
  transports: [tcp, iser]
  keys:
    InitialR2T: node.session.iscsi.InitialR2T
    ImmediateData: node.session.iscsi.ImmediateData
    FirstBurstLength: node.session.iscsi.FirstBurstLength
    MaxBurstLength: node.session.iscsi.MaxBurstLength
    DefaultTime2Wait: node.session.iscsi.DefaultTime2Wait
    DefaultTime2Retain: node.session.iscsi.DefaultTime2Retain
    MaxOutstandingR2T: node.session.iscsi.MaxOutstandingR2T
    HeaderDigest: node.conn[0].iscsi.HeaderDigest
    DataDigest: node.conn[0].iscsi.DataDigest
    MaxRecvDataSegmentLength: node.conn[0].iscsi.MaxRecvDataSegmentLength
  # These offer all that open-iscsi can do, and give it no reason of its own to drop a connection.
  serve_settings:
    node.conn[0].iscsi.HeaderDigest: None,CRC32C
    node.conn[0].iscsi.DataDigest: None,CRC32C
    node.conn[0].timeo.noop_out_interval: 0
    node.conn[0].timeo.noop_out_timeout: 0
    node.conn[0].timeo.login_timeout: 15
    node.conn[0].timeo.logout_timeout: 15
    node.session.timeo.replacement_timeout: 20
    node.session.initial_login_retry_max: 1
    node.session.auth.chap_algs: SHA256,SHA1,MD5
