/* nRF51822. Its Cortex-M0 has no SysTick, so two timers do its work. */
#define CHIP_UART_IRQ 2u
#define CHIP_TIMER_IRQ 9u

/* For both chip.c and pins.c. */
#define GPIO_OUTSET REGISTER(0x50000508u)
#define GPIO_PIN_CNF(pin) REGISTER(0x50000700u + 4u * (pin))
#define CNF_OUTPUT 3u
#define CNF_PULLED_UP_INPUT (3u << 2)
