/* Finds a ClientHello in one packet: in a TLS record anywhere in it, as OpenVPN also has it, or in
 * the Initial packets of QUIC version 1. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum hello { HELLO_ABSENT, HELLO_WHOLE, HELLO_CUT };

enum hello hello_in(const uint8_t *payload, uint16_t length, bool tcp);
