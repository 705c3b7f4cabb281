#include "ledger.h"

#define ENTRIES_PER_READING 2 /* catches up after a hold, and keeps each reading's cost bounded */

void ledger_start(ledger_t *ledger)
{
    totals_start(&ledger->totals);
    ledger->oldest = ledger->waiting = 0;
    ledger->held = false;
}

static void add_oldest(ledger_t *ledger)
{
    totals_add(&ledger->totals, ledger->queue[ledger->oldest]);
    ledger->oldest = (uint8_t)((ledger->oldest + 1u) % LEDGER_QUEUE);
    ledger->waiting--;
}

void ledger_post(ledger_t *ledger, entry_t entry)
{
    ledger->queue[((uint32_t)ledger->oldest + ledger->waiting) % LEDGER_QUEUE] = entry;
    if (++ledger->waiting == LEDGER_QUEUE) {
        ledger->held = false;
    }
    for (int i = 0; i < ENTRIES_PER_READING && ledger->waiting > 0u && !ledger->held; i++) {
        add_oldest(ledger);
    }
}

void ledger_settle(ledger_t *ledger)
{
    ledger->held = false;
    while (ledger->waiting > 0u) {
        add_oldest(ledger);
    }
}
