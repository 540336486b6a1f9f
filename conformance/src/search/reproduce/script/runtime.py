# The part of a reproducer that is the same for all faults. A part from `when` to `end` is kept only if the
# reproducer's own lines have one of its words. The kinds of PDU and the settings are put in at the marks.
from __future__ import annotations

# when: CHAP
import base64
import hashlib
# end
import os
import re
import select
import socket
import struct
# when: kernel_log disk( admin(
import subprocess
# end
import sys
import time
from typing import Any, Callable
from urllib.parse import unquote

# SETTINGS


# TEST


# What follows is a small initiator, which fills in sequence numbers and judges nothing.

NO_TAG = 0xFFFFFFFF
LAYOUTS: dict[int, tuple[int, dict[str, tuple[int, int]]]] = {}
CONNECTIONS: list[Connection] = []


def kind(opcode: int, flags: int, **fields: tuple[int, int]) -> int:
    """Notes a PDU's fixed flags, and the first bit and the width of each field."""
    LAYOUTS[opcode] = flags, {"total_ahs_length": (32, 8), "data_segment_length": (40, 24), "itt": (128, 32), **fields}
    return opcode


# KINDS


class CannotTell(Exception):
    pass


def need(condition: object, what: str) -> None:
    if not condition:
        raise CannotTell(f"the test needs {what}")


def text(*pairs: str) -> bytes:
    return "".join(pair + "\0" for pair in pairs).encode()


def keys_in(data: bytes) -> list[tuple[str, str]]:
    return [pair.partition("=")[::2] for pair in data.decode(errors="replace").split("\0") if pair]


def ahead(number: int, other: int) -> int:
    """By how much one sequence number is ahead of another."""
    return (number - other + 2**31) % 2**32 - 2**31


def listen(seconds: float, done: Callable[[], object] = lambda: False) -> bool:
    """Takes in what comes until `done`, or else for so long."""
    end = time.monotonic() + seconds
    while not done() and time.monotonic() < end:
        heard = {it.socket: it for it in CONNECTIONS if not it.closed and not it.is_silent}
        for ready in select.select(heard, [], [], 0.02)[0]:
            heard[ready].receive()
    return bool(done())
# when: CHAP


def binary(value: str) -> bytes:
    return base64.b64decode(value[2:] + "==") if value[1] in "bB" else bytes.fromhex("0" * (len(value) % 2) + value[2:])
# end


def crc32c(data: bytes) -> bytes:
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return struct.pack("<I", crc ^ 0xFFFFFFFF)
# when: disk(


def disk(variable: str) -> None:
    """Makes the target's disk hold its requests or carry them out, by the shell command in this variable."""
    need({"DISK_HOLD", "DISK_RELEASE"} <= set(os.environ), "commands in DISK_HOLD and DISK_RELEASE, such as dmsetup suspend and resume")
    subprocess.run(os.environ[variable], shell=True, check=True, timeout=60)
# end
# when: admin(


RESTORING: list[str] = []


def admin(action: str, opposite: str = "", waits: bool = True) -> None:
    """Has the command in ADMIN act on the target, while we go on answering it. `opposite` is done at the end."""
    need("ADMIN" in os.environ, f"a command in ADMIN that can {action}")
    RESTORING.append(opposite)
    process = subprocess.Popen(f"{os.environ['ADMIN']} {action}", shell=True, stdout=subprocess.DEVNULL)
    listen(PATIENCE if waits else 0.5, lambda: process.poll() is not None)
    need(process.poll() in (None, 0, 77), f"the command in ADMIN to {action}")
# end
# when: second_portal


def second_portal() -> tuple[str, int]:
    host, _, port = os.environ.get("SECOND_PORTAL", "").rpartition(":")
    need(host, "another portal of the same group in SECOND_PORTAL, as HOST:PORT")
    return host.strip("[]"), int(port)
# end
# when: kernel_log


def kernel_log() -> list[str]:
    """The log of the target's kernel, from the command in DMESG."""
    command = os.environ.get("DMESG", "dmesg")
    return subprocess.run(command, shell=True, check=True, stdout=subprocess.PIPE, text=True, timeout=60).stdout.splitlines()
# end


class Pdu:
    def __init__(self, header: bytes, data: bytes = b"") -> None:
        self.header, self.data, self.opcode, self.text = header, data, header[0] & 0x3F, data
        self.time = time.monotonic_ns()

    def __getattr__(self, field: str) -> int:
        first, width = LAYOUTS.get(self.opcode, LAYOUTS[NOP_IN])[1].get(field, (0, 0))
        return int.from_bytes(self.header, "big") >> 384 - first - width & 2**width - 1
    # when: .key( .number(

    def key(self, name: str) -> str | None:
        """The target's value, in this PDU or an earlier one of its negotiation."""
        return dict(keys_in(self.text)).get(name)
    # end
    # when: .number(

    def number(self, name: str) -> int:
        try:
            return int(self.key(name) or "", 0)
        except ValueError:
            return -1
    # end


class Task:
    """A request, and what has come for it."""

    def __init__(self, on: Connection, opcode: int, data: bytes, fields: dict[str, Any]) -> None:
        self.on, self.opcode, self.data, self.fields = on, opcode, data, fields
        self.replies: list[Pdu] = []
        self.answer: Pdu | None = None
        self.succeeded = self.refused = False
        self.turns = 0
        # when: SCSI_COMMAND
        self.retries = fields.pop("retries", 8)
        self.senses: list[int] = []
        # end
        # when: .write(
        self.payload, self.hold = fields.pop("payload", b""), fields.pop("hold", False)
        # end
        self.start()

    def start(self) -> None:
        # when: .write(
        self.bursts: list[tuple[int, int, int, int]] = []
        if self.payload:
            agreed = self.on.agreed
            first = min(len(self.payload), int(agreed("FirstBurstLength", "65536"), 0), int(agreed("MaxBurstLength", "262144"), 0))
            self.data = self.payload[: min(first, self.on.limit()) if agreed("ImmediateData", "Yes") == "Yes" else 0]
            if agreed("InitialR2T", "Yes") == "No" and len(self.data) < first:
                self.bursts.append((NO_TAG, 0, len(self.data), first))
            self.fields["is_final"] = int(not self.bursts)
        # end
        self.request = self.on.put(self.opcode, self.data, **self.fields)
        # when: .write(
        if not self.hold:
            self.resume()

    def resume(self) -> None:
        """Sends the data that is due, now and from now on."""
        self.hold = False
        while self.bursts and not self.answer:
            ttt, lun, start, end = self.bursts.pop(0)
            for number, offset in enumerate(range(start, end, self.on.limit())):
                piece = self.payload[offset : min(end, offset + self.on.limit())]
                self.on.put(DATA_OUT, piece, itt=self.request.itt, ttt=ttt, lun=lun, data_sn=number, offset=offset,
                            is_final=int(offset + len(piece) >= end))
        # end
    # when: .r2t(

    def r2t(self, number: int, end: int = 0) -> Pdu:
        """The R2T with this number, which must ask for the bytes up to `end`."""
        asked = lambda: [p for p in self.replies if p.opcode == R2T][number:]
        listen(TIMEOUT, lambda: asked() or self.is_over())
        need(self.is_over() or asked() and asked()[0].offset + asked()[0].length >= end, "an R2T for its data")
        return (asked() or [Pdu(bytes(48))])[0]
    # end

    def is_over(self) -> bool:
        return bool(self.answer) or self.on.closed

    def wait(self, seconds: float = TIMEOUT) -> bool:
        return listen(seconds, self.is_over)

    def must_succeed(self) -> None:
        self.wait(PATIENCE)
        need(self.succeeded, f"the request with the tag {self.request.itt} to succeed")
    # when: .received(

    def received(self) -> bytes:
        parts = [p for p in self.replies if p.opcode not in (SCSI_RESPONSE, REJECT)]
        return b"".join(p.data for p in sorted(parts, key=lambda p: p.offset))
    # end
    # when: .gets(

    def gets(self, is_wrong: Callable[[Pdu], object], linger: float = 0) -> bool:
        """Whether such a PDU comes, by the end of the task or `linger` seconds later."""
        has_come = lambda: any(map(is_wrong, self.replies))
        listen(TIMEOUT, lambda: has_come() or self.is_over())
        return listen(linger, lambda: has_come() or self.on.closed) and has_come()
    # end

    def take(self, pdu: Pdu) -> None:
        # when: .earlier
        pdu.earlier = [p for p in self.replies if p.opcode in (DATA_IN, R2T)]
        pdu.before = sum(p.length + len(p.data) for p in pdu.earlier)
        last = pdu.earlier[-1] if pdu.earlier else None
        pdu.burst = len(pdu.data) + (last.burst if last and last.opcode == DATA_IN and not last.is_final else 0)
        # end
        self.replies.append(pdu)
        if self.answer:
            return
        asked, is_good = self.request, pdu.opcode != REJECT and pdu.status == 0 and pdu.response in (0, 7)
        # when: SCSI_COMMAND
        if pdu.opcode == R2T or pdu.opcode == DATA_IN and not pdu.has_status:
            # when: .write(
            self.bursts += [(pdu.ttt, pdu.lun, pdu.offset, pdu.offset + pdu.length)] if self.payload else []
            if not self.hold:
                self.resume()
            # end
            return
        if pdu.opcode == REJECT and pdu.data[:1] == bytes([DATA_OUT]):
            return
        if pdu.opcode == SCSI_RESPONSE and pdu.status:
            data = pdu.data[2:].ljust(14, b"\0")
            key, code, qualifier = data[1:4] if data[0] & 0x7E == 0x72 else (data[2], data[12], data[13])
            self.senses.append((key & 15) << 16 | code << 8 | qualifier)
            need(asked.lun != LUN or key & 15 not in (2, 7) and code != 0x25, "a LUN that is there, ready and writable")
            # A unit attention, BUSY and TASK SET FULL put a command off.
            if (key & 15 == 6 or pdu.status in (0x08, 0x28)) and self.retries:
                self.retries, self.replies = self.retries - 1, []
                self.fields.pop("cmd_sn", None)
                return self.start()
        # end
        # when: TEXT_REQUEST
        if pdu.opcode == TEXT_RESPONSE:
            pdu.text = b"".join(p.data for p in self.replies)
            if self.opcode == TEXT_REQUEST and asked.is_final and not pdu.is_final and len(self.replies) < 10000:
                self.on.put(TEXT_REQUEST, immediate=1, is_final=1, itt=asked.itt, ttt=pdu.ttt, lun=pdu.lun)
                return
        # end
        # A target may take further turns before it leaves a stage of the login.
        if pdu.opcode == LOGIN_RESPONSE and self.opcode == LOGIN_REQUEST and is_good and self.turns < 16:
            if pdu.continues or asked.transit and not pdu.transit:
                self.turns += 1
                stay = {"transit": 0, "nsg": 0} if pdu.continues else {}
                self.on.put(LOGIN_REQUEST, b"" if stay else self.on.answers(), **{**self.fields, **stay})
                return
        self.answer, self.succeeded, self.refused = pdu, is_good, not is_good


class Connection:
    def __init__(self, joins: Connection | None = None, cmd_sn: int = 1, portal: tuple[str, int] | None = None) -> None:
        self.socket = socket.create_connection(portal or PORTAL, PATIENCE)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.session: Connection = joins.session if joins else self
        self.cmd_sn, self.max_cmd_sn, self.exp_stat_sn, self.tsih = cmd_sn, cmd_sn, 0, 0
        self.ours = self.theirs = self.buffer = b""
        self.tasks: list[Task] = []
        self.unasked: list[Pdu] = []
        self.in_pongs: dict[str, int] = {}
        self.closed = self.is_silent = self.header_digest = self.data_digest = False
        CONNECTIONS.append(self)

    def agreed(self, key: str, default: str) -> str:
        for said in (self.theirs, self.ours, self.session.theirs, self.session.ours):
            value = dict(keys_in(said)).get(key)
            if value:
                return default if value in ("Reject", "Irrelevant", "NotUnderstood") else value
        return default

    def answers(self) -> bytes:
        """Takes the target's own offers as they are."""
        ours = dict(keys_in(self.ours))
        offers = [(key, value) for key, value in keys_in(self.theirs) if key not in ours]
        declared = ("Target", "CHAP_", "MaxRecv")
        return text(*(f"{key}={value.split(',')[0]}" for key, value in offers if not key.startswith(declared)))
    # when: CHAP

    def proof(self, variable: str = "FABRICHECK_CHAP_SECRET", said: bytes = b"") -> bytes:
        """The response to the challenge in `said`, or else to the target's."""
        asked = dict(keys_in(said or self.theirs))
        if self.agreed("AuthMethod", "None") != "CHAP" or not asked.get("CHAP_C"):
            return bytes(16)
        need(variable in os.environ, f"a secret in {variable}")
        digest = {5: hashlib.md5, 6: hashlib.sha1, 7: hashlib.sha256}[int(self.agreed("CHAP_A", "5"), 0)]
        return digest(bytes([int(asked["CHAP_I"], 0)]) + os.environ[variable].encode() + binary(asked["CHAP_C"])).digest()
    # end
    # when: .write(

    def limit(self) -> int:
        return int(dict(keys_in(self.theirs)).get("MaxRecvDataSegmentLength", "8192"), 0)

    def write(self, payload: bytes, **fields: Any) -> Task:
        """A SCSI command whose data goes as the login has agreed."""
        return self.send(SCSI_COMMAND, payload=payload, write=1, **fields)
    # end

    def send(self, opcode: int, data: bytes = b"", **fields: Any) -> Task:
        # when: CHAP
        if b"CHAP_" in data and b"AuthMethod=None" in self.theirs and not NEEDS_CHAP:
            data = b""
        # end
        if opcode != LOGIN_REQUEST and "immediate" not in fields and "cmd_sn" not in fields and self.tsih:
            listen(TIMEOUT, lambda: ahead(self.session.cmd_sn, self.session.max_cmd_sn) <= 0 or self.closed)
        self.tasks.append(Task(self, opcode, data, fields))
        return self.tasks[-1]

    def put(self, opcode: int, data: bytes = b"", ahs: bytes = b"", flip: str = "0", **fields: Any) -> Pdu:
        """Sends one PDU. `flip` has the bits of the header to invert, in hex."""
        flags, layout = LAYOUTS[opcode]
        usual = {"total_ahs_length": len(ahs) // 4, "data_segment_length": len(data)}
        values = {**usual, "cmd_sn": self.session.cmd_sn, "exp_stat_sn": self.exp_stat_sn, **fields}
        bits = (opcode << 8 | flags) << 368 ^ int(flip.ljust(96, "0"), 16)
        for name, (first, width) in layout.items():
            value = values.get(name, 0)
            value = int(value.ljust(width // 4, "0"), 16) if isinstance(value, str) else value
            bits ^= value % 2**width << 384 - first - width
        pdu = Pdu(bits.to_bytes(48, "big"), data)
        head, tail = pdu.header + ahs, data + fields.get("padding", b"\0") * (-len(data) % 4)
        head += crc32c(head + fields.get("spoil_header_digest", b"")) if self.header_digest else b""
        tail += crc32c(tail + fields.get("spoil_data_digest", b"")) if self.data_digest and data else b""
        if opcode == LOGIN_REQUEST:
            self.ours += data
        elif "cmd_sn" in layout and not pdu.immediate and "spoil_header_digest" not in fields:
            self.session.cmd_sn += ahead(pdu.cmd_sn, self.session.cmd_sn) == 0
        wire = head + tail
        # when: cuts
        for start, end in zip([0, *fields.get("cuts", [])], fields.get("cuts", [])):
            self.send_bytes((head + tail)[start:end])
            wire = (head + tail)[end:]
            time.sleep(0.02)
        # end
        self.send_bytes(wire)
        return pdu

    def send_bytes(self, data: bytes) -> None:
        try:
            self.socket.sendall(data)
        except OSError:
            pass  # That the target has closed shows when we next read.

    def reset(self) -> None:
        if self.socket.fileno() >= 0:
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.socket.close()
        self.closed = True
    # when: .finish(

    def finish(self) -> None:
        if not self.closed:
            self.socket.shutdown(socket.SHUT_WR)
    # end

    def receive(self) -> None:
        try:
            more = self.socket.recv(1 << 20)
        except OSError:
            more = b""
        self.buffer += more
        if not more:
            self.socket.close()
            self.closed = True
        while len(self.buffer) >= 48:
            pdu = Pdu(self.buffer[:48])
            start = 48 + 4 * pdu.total_ahs_length + 4 * self.header_digest
            padded = start + (pdu.data_segment_length + 3) // 4 * 4
            end = padded + 4 * (self.data_digest and padded > start)
            # when: digests_hold
            pdu.digests_hold = not self.header_digest or crc32c(self.buffer[: start - 4]) == self.buffer[start - 4 : start]
            if len(self.buffer) >= end > padded:
                pdu.digests_hold &= crc32c(self.buffer[start:padded]) == self.buffer[padded:end]
            # end
            if len(self.buffer) < end:
                return
            pdu.data = self.buffer[start : start + pdu.data_segment_length]
            pdu.padding, self.buffer = self.buffer[start + len(pdu.data) : padded], self.buffer[end:]
            self.take(pdu)

    def take(self, pdu: Pdu) -> None:
        session, is_login = self.session, pdu.opcode == LOGIN_RESPONSE
        pdu.on, pdu.due_stat_sn, pdu.due_cmd_sn = self, self.exp_stat_sn, session.cmd_sn
        if is_login:
            self.theirs += pdu.data
            pdu.text, self.exp_stat_sn = self.theirs, pdu.stat_sn + 1
            if pdu.transit and pdu.nsg == 3 and not pdu.status:
                self.tsih = pdu.tsih
                # Either side may have made the offer.
                said = [dict(keys_in(keys)) for keys in (self.ours, self.theirs)]
                self.header_digest = all("CRC32C" in keys.get("HeaderDigest", "") for keys in said)
                self.data_digest = all("CRC32C" in keys.get("DataDigest", "") for keys in said)
        elif pdu.has_status or pdu.opcode not in (DATA_IN, R2T) and (pdu.opcode, pdu.itt) != (NOP_IN, NO_TAG):
            self.exp_stat_sn += max(0, ahead(pdu.stat_sn + 1, self.exp_stat_sn))
        session.max_cmd_sn += max(0, ahead(pdu.max_cmd_sn, session.max_cmd_sn))
        session.cmd_sn += 0 if is_login else max(0, ahead(pdu.exp_cmd_sn, session.cmd_sn))

        itt = Pdu(pdu.data[:48].ljust(48, b"\xff")).itt if pdu.opcode == REJECT else pdu.itt
        tagged = [task for it in CONNECTIONS for task in it.tasks if task.request.itt == itt != NO_TAG]
        if is_login or pdu.opcode == REJECT and itt == NO_TAG:
            tagged = self.tasks[-1:]
        # when: SNACK
        if pdu.opcode == REJECT and pdu.data[:1] == bytes([SNACK]) or tagged and tagged[-1].answer:
            tagged = [task for task in self.tasks if task.opcode == SNACK and not task.answer] or tagged
        # end
        for task in tagged:
            if task is tagged[-1] or not task.answer:
                task.take(pdu)
        if not tagged:
            self.unasked.append(pdu)
            if pdu.opcode == NOP_IN and pdu.itt == NO_TAG != pdu.ttt:
                self.put(NOP_OUT, immediate=1, itt=NO_TAG, ttt=pdu.ttt, lun=pdu.lun, **self.in_pongs)


def hang_up() -> None:
    while CONNECTIONS:
        CONNECTIONS.pop().reset()


def serves(seconds: float) -> bool:
    """Whether a plain login works, by the time given."""
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        hang_up()
        try:
            it = Connection()
        except ConnectionError:
            return False
        usual = {"immediate": 1, "isid": ISID - 2**21, "itt": 1}
        names = text(f"InitiatorName={INITIATOR}", f"TargetName={TARGET}", "SessionType=Normal")
        method = "None"
        # when: CHAP
        method = "CHAP,None"
        # end
        it.send(LOGIN_REQUEST, names + text(f"AuthMethod={method}"), transit=int(method == "None"), nsg=int(method == "None"), **usual).wait(seconds)
        # when: CHAP
        it.send(LOGIN_REQUEST, text("CHAP_A=5"), **usual).wait(seconds)
        it.send(LOGIN_REQUEST, text(f"CHAP_N={USER}", f"CHAP_R=0x{it.proof().hex()}"), transit=1, nsg=1, **usual).wait(seconds)
        # end
        # The length is the default one, but not every target assumes it.
        keys = text("HeaderDigest=None", "DataDigest=None", "MaxRecvDataSegmentLength=8192")
        last = it.send(LOGIN_REQUEST, keys, transit=1, csg=1, nsg=3, **usual)
        if it.tasks[0].is_over() and last.wait(seconds) and last.succeeded:
            # when: BLOCK_SIZE
            size = it.send(SCSI_COMMAND, is_final=1, read=1, attribute=1, lun=LUN, itt=2, expected_length=8, cdb="25")
            size.must_succeed()
            need(b"".join(p.data for p in size.replies)[4:8] == BLOCK_SIZE.to_bytes(4, "big"), f"blocks of {BLOCK_SIZE} bytes")
            # end
            # when: UNDOING
            for itt, (cdb, data) in enumerate(UNDOING, 3):
                it.write(data, attribute=1, lun=LUN, itt=itt, expected_length=len(data), cdb=cdb).wait(seconds)
            # end
            hang_up()
            return True
        if any(task.answer and task.answer.status >> 8 in (1, 2) for task in it.tasks):
            raise CannotTell("the target refuses a plain login: check its name, and who may log in")
        time.sleep(0.2)
    return False


def read_address(address: str) -> None:
    """Reads a URL as libiscsi does. No message quotes it, since it may hold a secret."""
    global PORTAL, TARGET, LUN, USER
    portal = r"(\w[\w.-]*|\[[\w:.%]+\])(?::(\d+))?(?:,\d+)?"
    parts = re.fullmatch(rf"(?:iscsi://)?(?:(.*?)@)??{portal}(?:/([^/?]+)(?:/(\d+))?)?/?(?:\?(.*))?", address)
    need(parts, "an address: iscsi://HOST[:PORT]/TARGET/LUN")
    account, host, port, name, lun, query = parts.groups("")
    arguments = dict(it.partition("=")[::2] for it in query.split("&"))
    need(not arguments.get("force_usn"), "an address without force_usn, which it cannot check")
    PORTAL, TARGET, LUN = (host.strip("[]"), int(port or 3260)), unquote(name) or TARGET, int(lun or LUN)
    LUN = (LUN if LUN < 256 else LUN | 0x4000) << 48
    # when: CHAP
    is_an_iqn = account.startswith("iqn.") and "FABRICHECK_CHAP_SECRET" in os.environ
    user, _, secret = account.partition("%" if "%" in account or is_an_iqn else ":")
    secrets = {"FABRICHECK_CHAP_SECRET": secret, "FABRICHECK_TARGET_CHAP_SECRET": arguments.get("target_password")}
    os.environ.update({variable: it for variable, it in secrets.items() if it})
    USER = user or USER
    # end


def main() -> int:
    global ISID
    read_address("/".join(sys.argv[1:]))
    # when: NOTICE
    print(NOTICE, file=sys.stderr)
    # end
    doubt: CannotTell | None = None
    has_told = False
    for round in range(ROUNDS):
        ISID = 0x80 << 40 | 2**38 | int.from_bytes(os.urandom(4), "big")
        need(round or not TRY_LOGIN_FIRST or serves(PATIENCE), "a plain login to work")
        try:
            if fault_shows():
                print("The fault is there.")
                return 1
            has_told = True
        except CannotTell as why:
            doubt = why
        finally:
            # when: disk(
            disk("DISK_RELEASE")
            # end
            hang_up()
            # when: admin(
            for action in filter(None, RESTORING[::-1]):
                admin(action)
            RESTORING.clear()
            # end
            # when: UNDOING
            serves(PATIENCE)
            # end
    if doubt and not has_told:
        raise doubt
    need(serves(PATIENCE), "a plain login to work afterwards")
    print("The fault is not there.")
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Exception as error:  # Python's own status for these is 1, which would mean the fault.
        print(f"Cannot tell: {error or repr(error)}", file=sys.stderr)
        sys.exit(2)
