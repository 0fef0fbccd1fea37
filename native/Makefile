# The programs inside the timed path. Each folder's build.mk adds to PROGRAMS and TESTS.
#
#   make BUILD=dir PREFIX=dir OPENSSL=prefix NGHTTP2=prefix [MSQUIC=prefix] install
#   make BUILD=dir check

BUILD ?= ../build/native
CFLAGS ?= -O2
STRICT := -std=c11 -D_GNU_SOURCE -I. -pthread -Wall -Wextra -Wshadow -Wformat=2 \
	-Wstrict-prototypes -Wmissing-prototypes -Werror
SANITIZE := -g -O1 -fsanitize=address,undefined -fno-sanitize-recover=all
HEADERS := $(wildcard */*.h)

export LD_RUN_PATH ?= $(OPENSSL)/lib$(if $(MSQUIC),:$(MSQUIC)/lib)
# The programs keep to the calls of OpenSSL 3.0, some of which OpenSSL 4 deprecates.
OPENSSL_FLAGS = -DOPENSSL_API_COMPAT=30000 -isystem $(OPENSSL)/include -L$(OPENSSL)/lib -lssl -lcrypto
NGHTTP2_FLAGS = -isystem $(NGHTTP2)/include $(NGHTTP2)/lib/libnghttp2.a
COMPILE = $(CC) $(STRICT) $(CFLAGS) -o $@ $(filter %.c,$^) $(LDFLAGS)
COMPILE_TEST = $(CC) $(STRICT) $(SANITIZE) -o $@ $(filter %.c,$^)

PROGRAMS :=
TESTS :=

.PHONY: all install check
all:

include common/build.mk
include $(filter-out common/build.mk,$(wildcard */build.mk))

all: $(PROGRAMS)

$(PROGRAMS) $(TESTS): $(HEADERS) | $(BUILD)

$(BUILD):
	mkdir -p $@

install: all
	install -D -t $(PREFIX)/bin $(PROGRAMS)

check: $(TESTS)
	@for test in $^; do echo "$${test##*/}"; $$test || exit 1; done
