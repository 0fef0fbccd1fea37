/* What a browser checks beside the chain: certificate timestamps, and a stapled OCSP response.
 * Either ends the handshake unless its signatures are right. */
#pragma once

#include <openssl/ssl.h>
#include <stdbool.h>

/* Demands a timestamp in the leaf from each log, whose keys are in this file of certificates. */
bool status_demand_timestamps(SSL_CTX *context, const char *logs_path);

/* Demands a response from the leaf's issuer that the leaf is not revoked. */
bool status_demand_ocsp(SSL_CTX *context);
