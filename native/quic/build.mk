PROGRAMS += $(BUILD)/pqshake-h3-client
$(BUILD)/pqshake-h3-client: quic/h3_client.c quic/http3.c $(PROFILE) $(PAGE)
	$(COMPILE) $(OPENSSL_FLAGS)

TESTS += $(BUILD)/test-http3
$(BUILD)/test-http3: quic/test_http3.c quic/http3.c
	$(COMPILE_TEST)

ifdef MSQUIC
# MsQuic has a libssl of its own inside, and shares only libcrypto.
MSQUIC_FLAGS = -isystem $(MSQUIC)/include -L$(MSQUIC)/lib -lmsquic $(filter-out -lssl,$(OPENSSL_FLAGS))

PROGRAMS += $(BUILD)/pqshake-msquic-client $(BUILD)/pqshake-msquic-server
$(BUILD)/pqshake-msquic-client: quic/msquic_client.c quic/ticket.c quic/library.c quic/segments.c $(TRIAL)
	$(COMPILE) $(MSQUIC_FLAGS)
$(BUILD)/pqshake-msquic-server: quic/msquic_server.c quic/library.c quic/segments.c common/forget.c $(FIELDS)
	$(COMPILE) $(MSQUIC_FLAGS)
endif
