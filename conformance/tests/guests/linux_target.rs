//! A lab in which the whole program runs in the initiator guest, and reaches Linux's target by its URL.

use std::fs;

use fabricheck_lab::{Config, Kernel, Lab, Program};

const SOFT_ROCE: &str = "rdma link add rxe0 type rxe netdev eth0\n";
const VARIABLES: &str = "target_address=192.0.2.1 portal=192.0.2.1:3260 srp_port=5555 lun=0 \
    second_address=192.0.2.3 second_portal=192.0.2.3:3260 others_addresses='192.0.2.11 192.0.2.13' \
    second_lun=1 disk=/dev/vda second_disk=/dev/vdb notes=/run initiator=iqn.2025-01.org.fabricheck:a \
    target=iqn.2025-01.org.fabricheck:lab chap_target=iqn.2025-01.org.fabricheck:chap \
    chap_user=a chap_secret=b target_chap_user=c target_chap_secret=d\n";
const MODULES: &str = "virtio_pci virtio_net virtio_console crc32_generic crc32c_generic configfs rdma_ucm \
    rdma_rxe virtio_blk target_core_iblock ib_isert ib_srpt";

pub fn lab() -> Lab {
    let kernel = std::env::var("FABRICHECK_KERNEL").unwrap_or("linux-image-amd64".into());
    let agent = env!("CARGO_BIN_EXE_fabricheck").into();
    let mut config = Config::new(Kernel::find(&kernel).unwrap(), agent, &["agent"]);
    config.modules = MODULES.split_whitespace().map(String::from).collect();
    config.programs = vec![Program::new("rdma", "iproute2")];
    let folders = ["/etc/libibverbs.d", "/usr/lib/x86_64-linux-gnu/libibverbs"];
    let files = folders.into_iter().flat_map(|folder| fs::read_dir(folder).unwrap());
    config.files = files
        .map(|file| file.unwrap().path())
        .filter(|path| path.to_string_lossy().contains("rxe"))
        .collect();
    config.initiator_setup = SOFT_ROCE.into();
    let scripts = ["notes.sh", "lio/lio.sh", "lio/configfs.sh"]
        .map(|it| fabricheck_recipes::file(it).unwrap());
    let second_address = "ip address add 192.0.2.3/24 dev eth0\n";
    config.target_setup =
        [second_address, SOFT_ROCE, VARIABLES, &scripts.concat(), "do_setup"].concat();
    Lab::start(&config).unwrap()
}
