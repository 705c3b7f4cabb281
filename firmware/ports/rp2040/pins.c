/* Pins through the RP2040's single-cycle I/O block. chip_start_uart() has started the pads. */
#include "pins.h"

#include "cortex_m.h"

#define SIO_GPIO_IN REGISTER(0xD0000004u)
#define SIO_GPIO_OUT_SET REGISTER(0xD0000014u)
#define SIO_GPIO_OUT_CLR REGISTER(0xD0000018u)
#define SIO_GPIO_OE_SET REGISTER(0xD0000024u)
#define SIO_GPIO_OE_CLR REGISTER(0xD0000028u)
#define FUNCTION_SIO 5u

void pin_make_input(uint32_t pin)
{
    SIO_GPIO_OE_CLR = BIT(pin);
    GPIO_PAD(pin) = PAD_PULLED_UP_INPUT;
    GPIO_CTRL(pin) = FUNCTION_SIO;
}

void pin_make_output(uint32_t pin, bool high)
{
    pin_write(pin, high);
    SIO_GPIO_OE_SET = BIT(pin);
    GPIO_CTRL(pin) = FUNCTION_SIO;
}

bool pin_read(uint32_t pin) { return SIO_GPIO_IN >> pin & 1u; }

void pin_write(uint32_t pin, bool high)
{
    if (high) {
        SIO_GPIO_OUT_SET = BIT(pin);
    } else {
        SIO_GPIO_OUT_CLR = BIT(pin);
    }
}
