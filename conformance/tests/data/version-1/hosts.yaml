schema: 1
initiator: {ssh: root@host-a}
target: {ssh: admin@host-b, port: 2222, identity: keys/lab, sudo: true}
disk: {portal: "192.0.2.1:3260", name: "iqn.2003-01.com.example:scratch", lun: 0}
link:
  on: target
  cut: [ip, link, set, eth1, down]
  restore: [ip, link, set, eth1, up]
capture:
  on: initiator
  command: [tcpdump, -i, eth1, -U, -w, "-", host, 192.0.2.1]
