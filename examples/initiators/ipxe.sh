#!/bin/sh
# Boots iPXE in QEMU, and reads the disk through the BIOS: fabricheck serve --exec examples/initiators/ipxe.sh
# On Debian it needs qemu-system-x86, binutils and ipxe. IPXE may name another ipxe.lkrn.
# Firmware does no discovery and no logout, and this one only reads, whatever FABRICHECK_WORK says.
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' TERM
cd "$work"

# Reads 256 KiB from the first disk, and returns 0 to iPXE if that worked.
as --32 -o reader.o <<'END'
.code16
    xor %ax, %ax
    mov %ax, %ds
next:
    mov $request, %si
    mov $0x42, %ah
    mov $0x80, %dl
    int $0x13
    jc failed
    addw $64, block
    cmpw $512, block
    jb next
    xor %ax, %ax
    lret
failed:
    mov $1, %ax
    lret
request:
    .word 16, 64, 0, 0x2000
block:
    .quad 0
END
ld -m elf_i386 -Ttext 0x7c00 -e 0x7c00 --oformat binary -o reader.0 reader.o

address=${FABRICHECK_PORTAL%:*} port=${FABRICHECK_PORTAL##*:}
cat >script <<END
#!ipxe
set initiator-iqn iqn.2026-12.invalid.fabricheck:ipxe
set username ${FABRICHECK_CHAP_USER:-}
set password ${FABRICHECK_CHAP_SECRET:-}
set reverse-username ${FABRICHECK_TARGET_CHAP_USER:-}
set reverse-password ${FABRICHECK_TARGET_CHAP_SECRET:-}
sanhook --no-describe iscsi:$address::$port:$FABRICHECK_LUN:$FABRICHECK_TARGET || reboot
chain tftp://127.0.0.1/reader.0 && echo All was read ||
# Otherwise the close would be QEMU's, as it ends.
sanunhook
sleep 1
reboot
END

# The guest's network is loopback's, so that a redirection means the same to both. It gets no gateway.
start='set net0/ip 127.0.0.15 && set net0/netmask 255.255.255.0 && ifopen net0 && chain tftp://127.0.0.1/script'
qemu-system-x86_64 -nodefaults -nographic -serial stdio -no-reboot -m 64 \
    -kernel "${IPXE:-/boot/ipxe.lkrn}" -append "$start" \
    -netdev user,id=net,ipv6=off,net=127.0.0.0/24,host=127.0.0.1,tftp=. -device virtio-net-pci,netdev=net,romfile= |
    tee console
grep -q 'All was read' console
