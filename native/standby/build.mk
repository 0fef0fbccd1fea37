PROGRAMS += $(BUILD)/pqshake-standby

$(BUILD)/pqshake-standby: standby/main.c
	$(COMPILE)
