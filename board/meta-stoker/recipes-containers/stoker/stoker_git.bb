SUMMARY = "A small supervisor that keeps a container engine running without systemd"
DESCRIPTION = "stoker starts a container engine and the steps that come before it, \
    and brings the engine back after any exit while its containers keep running."
SECTION = "base"
LICENSE = "Apache-2.0 | MIT"
LIC_FILES_CHKSUM = "\
    file://LICENSE-APACHE;md5=3b83ef96387f14655fc854ddc3c6bd57 \
    file://LICENSE-MIT;md5=5490ddd2652d14bd153addf7d8439c0e \
"

# The git checkout to build (by default, the one that holds this layer), and a commit, tag or branch of it.
STOKER_CHECKOUT ?= "${@os.path.realpath(os.path.dirname(d.getVar('FILE')) + '/../../../..')}"
STOKER_REVISION ?= "HEAD"
# docker, balena-engine, containerd, podman, or empty for a configuration of your own.
STOKER_PRESET ?= "docker"

PV = "0.1.0+git"
SRC_URI = "git://${STOKER_CHECKOUT};protocol=file;nobranch=1"
SRCREV = "${@stoker_commit(d)}"

inherit cargo cargo-update-recipe-crates

require stoker-source.inc
# Written from Cargo.lock by: bitbake -c update_crates stoker
# nooelint: oelint.file.includenotfound oelint.file.requireinclude
include stoker-crates.inc

# Rust's standard library is built with one panic strategy, and packaging does the stripping.
export CARGO_PROFILE_RELEASE_PANIC = "${RUST_PANIC_STRATEGY}"
export CARGO_PROFILE_RELEASE_STRIP = "false"

do_install:append() {
    install -d ${D}${sysconfdir}/stoker
    if [ -n "${STOKER_PRESET}" ]; then
        echo 'preset = "${STOKER_PRESET}"' >${D}${sysconfdir}/stoker/00-preset.toml
    fi
    ln -s stoker ${D}${bindir}/systemctl
    ln -s stoker ${D}${bindir}/journalctl
    install -D -m 0755 ${S}/board/init/busybox/add-to-inittab ${D}${datadir}/stoker/add-to-inittab
}

# The first has busybox init start and stop stoker. The second is for scripts that call systemctl or journalctl.
PACKAGE_BEFORE_PN += "${PN}-inittab ${PN}-systemctl"

FILES:${PN}-inittab += "${datadir}/stoker"
FILES:${PN}-systemctl += "${bindir}/journalctl ${bindir}/systemctl"
CONFFILES:${PN} += "${sysconfdir}/stoker/00-preset.toml"

RDEPENDS:${PN}-inittab += "${PN} busybox-inittab"
RDEPENDS:${PN}-systemctl += "${PN}"
RCONFLICTS:${PN}-systemctl += "systemd"

pkg_postinst:${PN}-inittab() {
    sh $D${datadir}/stoker/add-to-inittab $D${sysconfdir}/inittab
}
