PROGRAMS += $(BUILD)/pqshake-tls-client
$(BUILD)/pqshake-tls-client: tls/client.c tls/http.c tls/http2.c tls/segments.c $(PROFILE) $(PAGE)
	$(COMPILE) $(NGHTTP2_FLAGS) $(OPENSSL_FLAGS)

TESTS += $(BUILD)/test-http $(BUILD)/test-hello
$(BUILD)/test-http: tls/test_http.c tls/http.c
	$(COMPILE_TEST)
$(BUILD)/test-hello: tls/test_hello.c tls/hello.c
	$(COMPILE_TEST)
