/* The session ticket of an MsQuic client. Tickets expire after two hours, so it keeps the newest
 * one that any connection brought, as a browser does. */
#pragma once

#include "quic/library.h"

/* False if it is too large to keep. */
bool ticket_keep(const uint8_t *ticket, uint32_t bytes);

/* False if there is none, or it cannot be written. */
bool ticket_save(const char *path);

/* Makes a connection resume. The file is read only if there is no ticket yet. */
QUIC_STATUS ticket_offer(HQUIC connection, const char *path);
