/* Pins of the STM32F1's ports A to C. */
#include "pins.h"

#include "stm32.h"

#define GPIO(pin, offset) REGISTER(0x40010800u + 0x400u * ((pin) / 16u) + (offset))
#define GPIO_CR(pin) GPIO(pin, (pin) % 16u < 8u ? 0x00u : 0x04u) /* CRL or CRH */
#define GPIO_IDR(pin) GPIO(pin, 0x08u)
#define GPIO_BSRR(pin) GPIO(pin, 0x10u)
#define MODE_OUTPUT_2_MHZ 0x2u

/* On an input, the output bit chooses between the pull-up and the pull-down. */
static void configure(uint32_t pin, uint32_t mode, bool high)
{
    const uint32_t shift = 4u * (pin % 8u);
    stm32_enable(&RCC_APB2ENR, APB2ENR_GPIOA << pin / 16u);
    pin_write(pin, high);
    GPIO_CR(pin) = (GPIO_CR(pin) & ~(0xFu << shift)) | mode << shift;
}

void pin_make_input(uint32_t pin) { configure(pin, MODE_PULLED_INPUT, true); }

void pin_make_output(uint32_t pin, bool high) { configure(pin, MODE_OUTPUT_2_MHZ, high); }

bool pin_read(uint32_t pin) { return GPIO_IDR(pin) >> pin % 16u & 1u; }

void pin_write(uint32_t pin, bool high) { GPIO_BSRR(pin) = BIT(pin % 16u + (high ? 0u : 16u)); }
