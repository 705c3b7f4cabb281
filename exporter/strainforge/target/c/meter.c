/* Unicorn calls meter_block before every basic block. In Python that would cost more than the
 * emulation itself, so Python only prices each block, the first time that it is seen. */
#include <stdint.h>

/* Both structures are repeated in meter.py. */
typedef struct {
    uint32_t size, instructions, cycles, if_taken;
} block_t;

typedef struct {
    uint64_t instructions, cycles;
    uint64_t next, if_taken; /* the address after the previous block; the cost of going elsewhere */
    uint64_t base;
    block_t *blocks; /* one for every halfword of code from `base` on */
    void (*price)(uint64_t address, uint32_t size);
} meter_t;

void meter_block(void *unicorn, uint64_t address, uint32_t size, meter_t *meter)
{
    const block_t *block = &meter->blocks[(address - meter->base) / 2];
    (void)unicorn;
    if (block->size != size) meter->price(address, size);
    meter->instructions += block->instructions;
    meter->cycles += block->cycles + (address == meter->next ? 0 : meter->if_taken);
    meter->next = address + size;
    meter->if_taken = block->if_taken;
}
