FIELDS := common/fields.c
PROFILE := tls/profile.c tls/browser.c tls/status.c tls/handshake.c tls/hello.c
TRIAL := common/trial.c $(FIELDS)
PAGE := common/page.c $(TRIAL)
EXCHANGE := command/exchange.c command/tcp.c command/quic.c command/openvpn.c common/frame.c
PROGRAM := command/program.c command/tap.c $(EXCHANGE) $(TRIAL)

TESTS += $(BUILD)/test-fields
$(BUILD)/test-fields: common/test_fields.c $(FIELDS)
	$(COMPILE_TEST)
