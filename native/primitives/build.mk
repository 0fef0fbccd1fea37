PROGRAMS += $(BUILD)/pqshake-primitives
$(BUILD)/pqshake-primitives: primitives/main.c primitives/operations.c $(TRIAL)
	$(COMPILE) $(OPENSSL_FLAGS)
