################################################################################
#
# stoker
#
################################################################################

STOKER_CHECKOUT = $(realpath $(BR2_EXTERNAL_STOKER_PATH)/../..)
STOKER_CHECKOUT_COMMIT = $(shell git -C $(STOKER_CHECKOUT) rev-parse HEAD 2>/dev/null)

# Not the "local" method: Buildroot vendors the crates only when it downloads.
STOKER_VERSION = $(or $(call qstrip,$(BR2_PACKAGE_STOKER_VERSION)),$(STOKER_CHECKOUT_COMMIT))
STOKER_SITE = $(or $(call qstrip,$(BR2_PACKAGE_STOKER_SITE)),file://$(STOKER_CHECKOUT))
STOKER_SITE_METHOD = git
STOKER_LICENSE = MIT or Apache-2.0
STOKER_LICENSE_FILES = LICENSE-MIT LICENSE-APACHE

# Buildroot overrides the release profile of Cargo.toml, which is made for size.
STOKER_CARGO_ENV = \
	CARGO_PROFILE_RELEASE_OPT_LEVEL=z \
	CARGO_PROFILE_RELEASE_LTO=true \
	CARGO_PROFILE_RELEASE_CODEGEN_UNITS=1 \
	CARGO_PROFILE_RELEASE_PANIC=abort

STOKER_PRESET = $(call qstrip,$(BR2_PACKAGE_STOKER_PRESET))

# The start-up scripts of the programs that each preset runs.
STOKER_REPLACES_docker = dockerd containerd
STOKER_REPLACES_balena-engine = balena-engine
STOKER_REPLACES_containerd = containerd
STOKER_REPLACES_podman = podman

ifeq ($(BR2_PACKAGE_STOKER)$(BR_BUILDING),yy)
ifeq ($(STOKER_VERSION),)
$(error $(STOKER_CHECKOUT) is no git checkout: set BR2_PACKAGE_STOKER_SITE and BR2_PACKAGE_STOKER_VERSION)
endif
ifneq ($(STOKER_PRESET),)
ifeq ($(STOKER_REPLACES_$(STOKER_PRESET)),)
$(error BR2_PACKAGE_STOKER_PRESET is "$(STOKER_PRESET)": use docker, balena-engine, containerd or podman)
endif
endif
endif

ifneq ($(STOKER_PRESET),)
define STOKER_INSTALL_PRESET
	$(INSTALL) -d $(TARGET_DIR)/etc/stoker
	echo 'preset = "$(STOKER_PRESET)"' >$(TARGET_DIR)/etc/stoker/00-preset.toml
endef
STOKER_POST_INSTALL_TARGET_HOOKS += STOKER_INSTALL_PRESET

define STOKER_REMOVE_ENGINE_SCRIPTS
	rm -f $(addprefix $(TARGET_DIR)/etc/init.d/S??,$(STOKER_REPLACES_$(STOKER_PRESET)))
endef
STOKER_TARGET_FINALIZE_HOOKS += STOKER_REMOVE_ENGINE_SCRIPTS
endif

ifeq ($(BR2_PACKAGE_STOKER_SYSTEMCTL),y)
define STOKER_INSTALL_SYSTEMCTL
	ln -sf stoker $(TARGET_DIR)/usr/bin/systemctl
	ln -sf stoker $(TARGET_DIR)/usr/bin/journalctl
endef
STOKER_POST_INSTALL_TARGET_HOOKS += STOKER_INSTALL_SYSTEMCTL
endif

ifeq ($(BR2_PACKAGE_STOKER_EARLY),y)
define STOKER_INSTALL_INIT_SYSV
	$(INSTALL) -D -m 0755 $(@D)/board/init/busybox/S60stoker $(TARGET_DIR)/etc/init.d/S60stoker
endef
endif

# The inittab is busybox's file, so it is edited once every package is in place.
ifeq ($(BR2_INIT_BUSYBOX),y)
define STOKER_EDIT_INITTAB
	$(STOKER_DIR)/board/init/busybox/add-to-inittab $(TARGET_DIR)/etc/inittab
endef
STOKER_TARGET_FINALIZE_HOOKS += STOKER_EDIT_INITTAB
endif

define STOKER_INSTALL_INIT_OPENRC
	$(INSTALL) -D -m 0755 $(@D)/board/init/openrc/stoker $(TARGET_DIR)/etc/init.d/stoker
	$(INSTALL) -d $(TARGET_DIR)/etc/runlevels/default
	ln -sf /etc/init.d/stoker $(TARGET_DIR)/etc/runlevels/default/stoker
endef

$(eval $(cargo-package))
