/* Pins of the STM32F4's ports A to C. */
#include "pins.h"

#include "stm32.h"

#define GPIO(pin, offset) REGISTER(0x40020000u + 0x400u * ((pin) / 16u) + (offset))
#define GPIO_MODER(pin) GPIO(pin, 0x00u)
#define GPIO_PUPDR(pin) GPIO(pin, 0x0Cu)
#define GPIO_IDR(pin) GPIO(pin, 0x10u)
#define GPIO_BSRR(pin) GPIO(pin, 0x18u)
#define MODE_INPUT 0u
#define MODE_OUTPUT 1u
#define NO_PULL 0u

static void configure(uint32_t pin, uint32_t mode, uint32_t pull)
{
    const uint32_t shift = 2u * (pin % 16u), others = ~(3u << shift);
    GPIO_PUPDR(pin) = (GPIO_PUPDR(pin) & others) | pull << shift;
    GPIO_MODER(pin) = (GPIO_MODER(pin) & others) | mode << shift;
}

void pin_make_input(uint32_t pin)
{
    stm32_enable(&RCC_AHB1ENR, AHB1ENR_GPIOA << pin / 16u);
    configure(pin, MODE_INPUT, PULL_UP);
}

void pin_make_output(uint32_t pin, bool high)
{
    stm32_enable(&RCC_AHB1ENR, AHB1ENR_GPIOA << pin / 16u);
    pin_write(pin, high);
    configure(pin, MODE_OUTPUT, NO_PULL);
}

bool pin_read(uint32_t pin) { return GPIO_IDR(pin) >> pin % 16u & 1u; }

void pin_write(uint32_t pin, bool high) { GPIO_BSRR(pin) = BIT(pin % 16u + (high ? 0u : 16u)); }
