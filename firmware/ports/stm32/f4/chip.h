/* STM32F4, with USART2 on PA2 and PA3: a Nucleo-64 wires those to its ST-LINK. */
#define CHIP_UART_IRQ 38u

#define RCC_BASE 0x40023800u
#define RCC_CFGR REGISTER(RCC_BASE + 0x08u)
#define RCC_CSR REGISTER(RCC_BASE + 0x74u)
#define USART_BASE 0x40004400u
#define LSI_HZ 32000u

/* For both chip.c and pins.c. */
#define RCC_AHB1ENR REGISTER(RCC_BASE + 0x30u)
#define AHB1ENR_GPIOA BIT(0)
#define PULL_UP 1u
