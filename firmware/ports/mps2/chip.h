/* The FPGA images of Arm's MPS2+. The M33 stays in the Secure state, and uses Secure addresses. */
#ifdef __ARM_ARCH_8M_MAIN__ /* AN505 */
#define CHIP_UART_IRQ 32u
#define UART_BASE 0x50200000u
#define WATCHDOG_BASE 0x50081000u
#else /* AN385, AN386 and AN500 */
#define CHIP_UART_IRQ 0u
#define UART_BASE 0x40004000u
#define WATCHDOG_BASE 0x40008000u
#endif
