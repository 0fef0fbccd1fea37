LINK_MODEL := link/channel.c link/outages.c link/shape.c link/schedule.c common/frame.c link/forge.c \
	link/hello.c link/middlebox.c link/page_draws.c link/lane.c link/flow.c link/capture.c \
	link/emulator.c link/control.c $(FIELDS)

PROGRAMS += $(BUILD)/pqshake-link
$(BUILD)/pqshake-link: link/main.c link/wire.c link/initial.c $(LINK_MODEL)
	$(COMPILE) $(filter-out -lssl,$(OPENSSL_FLAGS)) -lm

TESTS += $(BUILD)/test-channel $(BUILD)/test-emulator $(BUILD)/test-faults $(BUILD)/test-page-draws
$(BUILD)/test-channel: link/test_channel.c link/channel.c link/outages.c link/shape.c $(FIELDS)
	$(COMPILE_TEST) -lm
$(BUILD)/test-emulator: link/test_emulator.c $(LINK_MODEL)
	$(COMPILE_TEST) -lm
$(BUILD)/test-faults: link/test_faults.c $(LINK_MODEL)
	$(COMPILE_TEST) -lm
$(BUILD)/test-page-draws: link/test_page_draws.c link/page_draws.c link/channel.c
	$(COMPILE_TEST)
