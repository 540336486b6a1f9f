# shellcheck shell=bash
# The system packages that ./dev needs, and how it gets them without starting a service.

tools=${CARGO_TARGET_DIR:-$PWD/target}/tools
export PATH=$tools/usr/sbin:$PATH:/usr/sbin

is_debian_12() {
    grep -qsx VERSION_CODENAME=bookworm /etc/os-release
}

apt_get() {
    local root=() yes=()
    ((EUID == 0)) || root=(sudo)
    [[ -t 0 ]] || yes=(--yes)
    # SYSTEMD_OFFLINE keeps the packages' scripts from starting anything.
    "${root[@]}" env DEBIAN_FRONTEND=noninteractive SYSTEMD_OFFLINE=1 \
        apt-get -q -o DPkg::Lock::Timeout=300 "${yes[@]}" "$@"
}

update_lists() {
    [[ -n ${updated:-} ]] || apt_get update
    updated=yes
}

need() {
    if ! is_debian_12; then
        echo "dev: this is not Debian 12, so see to your system's counterparts of: $*" >&2
        return
    fi
    local package missing=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0
    echo "dev: installing ${missing[*]}" >&2
    update_lists
    apt_get install --no-install-recommends "${missing[@]}"
}

# Installing a target would enable it as a service, so it is only unpacked.
unpack() {
    local program=$1 package=$2
    ! command -v "$program" >/dev/null && [[ ! -f $program ]] || return 0
    is_debian_12 || { echo "dev: install $package, for its $program" >&2 && exit 1; }
    echo "dev: unpacking $package into $tools" >&2
    update_lists
    mkdir -p "$tools"
    (cd "$tools" && apt-get -q download "$package" && dpkg-deb -x "$package"_*.deb . && rm "$package"_*.deb)
}

need_lab() {
    command -v cargo >/dev/null || { echo "dev: install Rust 1.88 or later: https://rustup.rs" >&2 && exit 1; }
    need gcc libc6-dev qemu-system-x86 xz-utils
    if ! is_debian_12; then
        echo "dev: the lab also needs a kernel: pass --kernel (see docs/lab.md)" >&2
    elif ((EUID == 0)) || ! apt-cache show linux-image-amd64 >/dev/null 2>&1; then
        # The lab downloads its kernel, and stale lists name one that the mirrors no longer have.
        update_lists
    fi
}

need_peers() {
    need_lab
    need make patch libiscsi-bin tshark util-linux libaio1 libssl3 qemu-utils qemu-block-extra
    need cmake pkg-config python3 libclang-dev libnl-3-dev libnl-route-3-dev libibverbs-dev librdmacm-dev ibverbs-providers
    unpack tgtd tgt
    unpack istgt istgt
}

# Those that take minutes to build or to run.
need_rare_peers() {
    need binutils
    export IPXE=$tools/boot/ipxe.lkrn
    unpack "$IPXE" ipxe
    command -v spdk-iscsi-target >/dev/null || scripts/build-peer.sh spdk
    command -v iscsi-target-example >/dev/null || scripts/build-peer.sh iscsi-target
    command -v iscsi-client-rs-driver >/dev/null || scripts/build-peer.sh iscsi-client-rs
}
