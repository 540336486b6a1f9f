use super::*;

fn image(version: &str) -> Vec<u8> {
    let mut image = vec![0; 0x300];
    image[0x202..0x206].copy_from_slice(b"HdrS");
    image[0x20f] = 1;
    [&image, version.as_bytes(), b"\0"].concat()
}

fn write(folder: &Path, name: &str, content: &[u8]) {
    fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
    fs::write(folder.join(name), content).unwrap();
}

fn run(folder: &Path, script: &str) {
    tool::bytes(Command::new("sh").args(["-ec", script]).current_dir(folder)).unwrap();
}

fn find(folder: &Path, names: &[&str]) -> Result<Kernel> {
    Kernel::find(
        &Vec::from_iter(names.iter().map(|it| folder.join(it).display().to_string())).join(","),
    )
}

#[test]
fn a_build_folder_gives_its_version_and_modules() {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), "arch/x86/boot/bzImage", &image("6.13.0-rc1 (me@box) #1 SMP"));
    write(folder.path(), "modules.order", b"drivers/md/dm-delay.o\ndrivers/never-built.o\n");
    write(folder.path(), "modules.builtin", b"kernel/drivers/scsi/sd_mod.ko\n");
    write(folder.path(), "drivers/md/dm-delay.ko", b"");

    let kernel = find(folder.path(), &[""]).unwrap();
    assert_eq!(kernel.version(), "6.13.0-rc1");
    assert!(kernel.has("dm_delay") && kernel.has("sd_mod") && !kernel.has("never_built"));
}

#[test]
fn an_installed_kernel_is_found_where_each_distribution_keeps_it() {
    for (modules, place) in [
        ("lib/modules/6.8.0-1", "boot/vmlinuz-6.8.0-1"),
        ("usr/lib/modules/6.8.0-1", "boot/vmlinuz-6.8.0-1"),
        ("usr/lib/modules/6.8.0-1", "usr/lib/modules/6.8.0-1/vmlinuz"),
    ] {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join(modules);
        write(&folder, "modules.order", b"kernel/ib_srp.ko\nkernel/ib_core.ko\n");
        write(
            &folder,
            "modules.dep",
            b"kernel/ib_srp.ko.gz: updates/ib_core.ko\nupdates/ib_core.ko:\n",
        );
        write(&folder, "kernel/ib_srp.ko", b"\0depends=ib_core\0");
        write(&folder, "kernel/ib_core.ko", b"replaced");
        write(&folder, "updates/ib_core.ko", b"newer");
        run(&folder, "gzip kernel/ib_srp.ko");
        let complaint = find(root.path(), &[modules]).unwrap_err().to_string();
        assert!(complaint.contains("vmlinuz-6.8.0-1"), "{complaint}");

        write(root.path(), place, &image("6.8.0-1 (a@b) #1"));
        let order = find(root.path(), &[modules]).unwrap().load_order(&["ib_srp".into()]).unwrap();
        assert_eq!(order[0], ("ib_core".into(), b"newer".into()));
        assert_eq!(order[1], ("ib_srp".into(), b"\0depends=ib_core\0".into()));
    }
}

#[test]
fn a_kernel_may_come_in_several_packages_of_either_kind() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    write(folder, "core/lib/modules/5.14.0-1/vmlinuz", &image("5.14.0-1 (a@b) #1"));
    write(folder, "core/lib/modules/5.14.0-1/modules.order", b"kernel/ib_isert.ko\n");
    write(folder, "extra/lib/modules/5.14.0-1/kernel/ib_isert.ko", b"");
    write(folder, "other/lib/modules/6.1.0-1/modules.order", b"");
    run(
        folder,
        r#"for part in core extra other; do
            printf 'Name: %s\nVersion: 1\nRelease: 1\nSummary: s\nLicense: l\nBuildArch: noarch\n' $part >spec
            printf '%%description\n%%install\ncp -r %s/* %%{buildroot}\n%%files\n/lib\n' "$PWD/$part" >>spec
            rpmbuild --quiet -bb --define "_topdir $PWD/top" spec
            mv top/RPMS/noarch/*.rpm $part.rpm
            mkdir -m 755 $part/DEBIAN
            printf 'Package: %s\nVersion: 1\nArchitecture: all\n' $part >$part/DEBIAN/control
            dpkg-deb --build $part $part.deb
        done"#,
    );
    for [core, extra, other] in
        [["core.rpm", "extra.rpm", "other.rpm"], ["core.deb", "extra.deb", "other.deb"]]
    {
        assert!(!find(folder, &[core]).unwrap().has("ib_isert"));
        assert!(find(folder, &[extra, core]).unwrap().has("ib_isert"));
        for (packages, cause) in [
            (&[extra][..], "holds no kernel image"),
            (&[core, other], "several kernels: 5.14.0-1, 6.1.0-1"),
            (&[core, "absent.rpm"], "there is no file or folder"),
        ] {
            let complaint = find(folder, packages).unwrap_err().to_string();
            assert!(complaint.contains(cause), "{complaint}");
        }
    }
}

#[test]
fn a_debian_build_is_named_with_its_package_version() {
    let image = image("6.1.0-50-amd64 (k@lists) #1 SMP Debian 6.1.176-1 (2026-01-01)");
    assert_eq!(version(&image).unwrap(), "6.1.0-50-amd64 (Debian 6.1.176-1)");
    assert_eq!(version(b"not a kernel"), None);
}

#[test]
fn dependencies_are_read_from_the_module() {
    assert_eq!(
        dependencies(b"\x7fELF\0license=GPL\0depends=ib_core,dm-mod\0"),
        ["ib_core", "dm_mod"]
    );
    assert!(dependencies(b"\0depends=\0").is_empty());
}
