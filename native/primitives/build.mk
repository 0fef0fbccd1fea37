PROGRAMS += $(BUILD)/pqshake-primitives
$(BUILD)/pqshake-primitives: primitives/main.c primitives/operations.c $(FIELDS)
	$(COMPILE) $(OPENSSL_FLAGS)
