/* Nothing is wired to the virtual board, so its inputs rest on their pull-ups. */
#include "pins.h"

void pin_make_input(uint32_t pin) { (void)pin; }

void pin_make_output(uint32_t pin, bool high) { pin_write(pin, high); }

bool pin_read(uint32_t pin)
{
    (void)pin;
    return true;
}

void pin_write(uint32_t pin, bool high)
{
    (void)pin;
    (void)high;
}
