/* The emulator's commands. Each gets one line in answer, in order: `ok` with any fields, or `error`.
 * Links and shapes are numbered from 0 as they are added; shape -1 passes everything at once.
 *
 *   link     up= down= captured=            the interfaces, by index, where each direction enters
 *   tap      interface=                     captures an interface whose link the kernel provides
 *   shape    delay_ns= ...                  see shape.h
 *   share    seed= lanes=LINK:UP:DOWN,...   restarts the shared state of those links
 *   open     port= quiet_ns= [seed= lanes=] records a flow; with lanes, gives it private state
 *            [address= [any_port=1]]        the client's; with any_port, `port` only names the flow
 *            [page=1]                       its connections have draws of their own, see page_draws.h
 *            [protected_ns=]                 for so long, a flow that wakes may wait for this one
 *            [pattern_link= up= down=]      chooses the first fates there: 0 is sent, 1 is lost
 *            [first_outage_ns=]             and when the first outage starts, from the first packet
 *   close    port= end_ns= [mark_ns=]       answers with the flow's record, see flow.h
 *            [client_port=] [timeline_ns=]  keep the timeline to one connection, and end it sooner
 *   capture  [path=]                        starts a capture, or ends it
 *   label    address= port= text=           comments on a client's frames there, see capture.h
 *   stats
 *
 * Between answers come the events `asleep port=` and `awake port=`.
 */
#pragma once

#include "link/emulator.h"

void control_execute(struct emulator *emulator, char *line, int64_t now_ns);
