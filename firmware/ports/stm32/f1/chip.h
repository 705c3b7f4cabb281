/* STM32F103, with USART1 on PA9 (TX) and PA10 (RX). */
#define CHIP_UART_IRQ 37u

#define RCC_BASE 0x40021000u
#define RCC_CFGR REGISTER(RCC_BASE + 0x04u)
#define RCC_CSR REGISTER(RCC_BASE + 0x24u)
#define USART_BASE 0x40013800u
#define LSI_HZ 40000u

/* For both chip.c and pins.c. */
#define RCC_APB2ENR REGISTER(RCC_BASE + 0x18u)
#define APB2ENR_GPIOA BIT(2)
#define MODE_PULLED_INPUT 0x8u
