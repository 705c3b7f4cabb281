/* RP2040: core 0, and UART0. */
#define CHIP_UART_IRQ 20u
