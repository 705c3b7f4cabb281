/* nRF51822. Its Cortex-M0 has no SysTick, so TIMER0 counts the cycles. */
#define CHIP_UART_IRQ 2u
#define CHIP_TIMER_IRQ 8u
