/* The nRF51's 32 pins. */
#include "pins.h"

#include "cortex_m.h"

#define GPIO_OUTCLR REGISTER(0x5000050Cu)
#define GPIO_IN REGISTER(0x50000510u)

void pin_make_input(uint32_t pin) { GPIO_PIN_CNF(pin) = CNF_PULLED_UP_INPUT; }

void pin_make_output(uint32_t pin, bool high)
{
    pin_write(pin, high);
    GPIO_PIN_CNF(pin) = CNF_OUTPUT;
}

bool pin_read(uint32_t pin) { return GPIO_IN >> pin & 1u; }

void pin_write(uint32_t pin, bool high)
{
    if (high) {
        GPIO_OUTSET = BIT(pin);
    } else {
        GPIO_OUTCLR = BIT(pin);
    }
}
