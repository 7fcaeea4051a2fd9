include $(BR2_EXTERNAL_STOKER_PATH)/package/stoker/stoker.mk
