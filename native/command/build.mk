PROGRAMS += $(BUILD)/pqshake-command-client $(BUILD)/pqshake-contain
TESTS += $(BUILD)/test-exchange

$(BUILD)/pqshake-command-client: command/client.c $(PROGRAM)
	$(COMPILE)

$(BUILD)/pqshake-contain: command/contain.c
	$(COMPILE)

$(BUILD)/test-exchange: command/test_exchange.c $(EXCHANGE)
	$(COMPILE_TEST)

PROGRAMS += $(BUILD)/pqshake-provider-names
$(BUILD)/pqshake-provider-names: command/provider_names.c
	$(COMPILE) $(OPENSSL_FLAGS)
