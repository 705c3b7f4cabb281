/* The totals, held still while a host reads them.
 *
 * They take longer to send than a sample period, and there is no room for a copy. So new entries
 * wait in a queue meanwhile. If that fills, the hold ends: an entry is never dropped. */
#ifndef STRAINFORGE_LEDGER_H
#define STRAINFORGE_LEDGER_H

#include "totals.h"

#define LEDGER_QUEUE 24u /* 1.2 s */

typedef struct {
    totals_t totals;
    entry_t queue[LEDGER_QUEUE];
    uint8_t oldest, waiting;
    bool held;
} ledger_t;

void ledger_start(ledger_t *ledger);

void ledger_post(ledger_t *ledger, entry_t entry);

/* Ends any hold, and brings the totals up to date. */
void ledger_settle(ledger_t *ledger);

#endif
