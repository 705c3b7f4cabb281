/* nRF51822. Its Cortex-M0 has no SysTick, so two timers do its work. */
#define CHIP_UART_IRQ 2u
#define CHIP_TIMER_IRQ 9u
