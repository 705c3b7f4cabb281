/* The device's side of the conversation: requests in, replies out. */
#ifndef STRAINFORGE_SESSION_H
#define STRAINFORGE_SESSION_H

#include "port.h"

/* Forgets any earlier host. `info` must outlive the session. */
void session_start(const port_info_t *info);

/* Takes received bytes, and answers every request that they complete. */
void session_receive(const uint8_t *bytes, size_t count);

#endif
