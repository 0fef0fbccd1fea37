# With BoringSSL as OPENSSL, this is the one program that can be built. `all` leaves it out.

$(BUILD)/openssl3.o: boringssl/openssl3.c $(HEADERS) | $(BUILD)
	$(COMPILE) -c -isystem $(OPENSSL)/include

$(BUILD)/pqshake-boringssl-client: tls/client.c tls/http.c tls/http2.c tls/segments.c \
		$(filter-out tls/browser.c tls/status.c,$(PROFILE)) $(PAGE) $(BUILD)/openssl3.o
	$(COMPILE) -include boringssl/openssl3.h $(BUILD)/openssl3.o $(NGHTTP2_FLAGS) $(OPENSSL_FLAGS)
