# Stands in for Buildroot, just far enough to run the package's own hooks on the folder
# `target`. It compiles nothing. Prints the source that Buildroot would fetch.

include .config

BR_BUILDING = y
INSTALL = install
TARGET_DIR = $(CURDIR)/target
STOKER_DIR = $(BR2_EXTERNAL_STOKER_PATH)/../..
qstrip = $(strip $(subst ",,$(1)))
define newline


endef
hooks = $(foreach hook,$(1),$($(hook))$(newline))

include $(BR2_EXTERNAL_STOKER_PATH)/external.mk

$(STOKER_DIR)/.installed:
	$(if $(BR2_INIT_OPENRC),$(STOKER_INSTALL_INIT_OPENRC),$(STOKER_INSTALL_INIT_SYSV))
	echo $(STOKER_CARGO_ENV) >cargo-env
	$(call hooks,$(STOKER_POST_INSTALL_TARGET_HOOKS) $(STOKER_TARGET_FINALIZE_HOOKS))
	echo $(STOKER_SITE) $(STOKER_VERSION)
