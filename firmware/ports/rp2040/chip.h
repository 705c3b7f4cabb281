/* RP2040: core 0, and UART0. */
#define CHIP_UART_IRQ 20u

/* For both chip.c and pins.c. */
#define GPIO_CTRL(pin) REGISTER(0x40014004u + 8u * (pin))
#define GPIO_PAD(pin) REGISTER(0x4001C004u + 4u * (pin))
#define PAD_PULLED_UP_INPUT (BIT(6) | BIT(3) | BIT(1))
