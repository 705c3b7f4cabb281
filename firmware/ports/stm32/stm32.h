/* What the STM32 families share. Names follow ST's SVD files and reference manuals. */
#ifndef STRAINFORGE_STM32_H
#define STRAINFORGE_STM32_H

#include "cortex_m.h"

#define RCC_CR REGISTER(RCC_BASE)
#define CR_HSEON BIT(16)
#define CR_HSERDY BIT(17)
#define CR_HSEBYP BIT(18)
#define CR_PLLON BIT(24)
#define CR_PLLRDY BIT(25)

/* Starts the external oscillator. False if the board has none, or it does not start. */
bool stm32_start_crystal(void);

/* Starts the configured PLL. False if it does not lock. */
bool stm32_start_pll(void);

/* Runs the core from the PLL, with the bus dividers `dividers`. False if it stays on HSI. */
bool stm32_switch_to_pll(uint32_t dividers);

void stm32_start_usart(uint32_t bus_hz);

/* A peripheral answers two bus cycles after its clock starts. Reading back spends them. */
static inline void stm32_enable(volatile uint32_t *enables, uint32_t peripherals)
{
    *enables |= peripherals;
    (void)*enables;
}

#endif
